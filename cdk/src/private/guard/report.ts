import { Annotations, CfnResource, Stack } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import { ownerOf } from '../steps';

const MAX_LINES = 8;
const MAX_NAMES = 3;

/** What `guard` did and left undone, in a few lines however large the app. */
export class Report {
  private readonly waiting = new Map<string, Set<IConstruct>>();
  private readonly skipped = new Map<string, Set<IConstruct>>();
  private readonly warned = new Set<string>();

  /** @param what such as "until Eso serves" */
  public waits(subject: IConstruct, what: string, isGuess = false): void {
    add(this.waiting, isGuess ? `${what} (guessed)` : what, subject);
  }

  public skips(subject: IConstruct, why: string): void {
    add(this.skipped, why, subject);
  }

  /** Something that was left unguarded, and that the user can mend. */
  public warn(subject: IConstruct, id: string, message: string): void {
    const owner = CfnResource.isCfnResource(subject) ? ownerOf(subject) : subject;
    if (!this.warned.has(`${owner.node.path} ${id}`)) {
      this.warned.add(`${owner.node.path} ${id}`);
      Annotations.of(owner).addWarningV2(`eks-gate:${id}`, message);
    }
    this.skips(subject, `see the warning eks-gate:${id}`);
  }

  public publish(cluster: IConstruct, stepCount: number): void {
    const held = new Set([...this.waiting.values()].flatMap((subjects) => [...subjects]));
    const unguarded = [
      ...section('Held, but not for everything:', this.skipped, ': ', (subject) => held.has(subject)),
      ...section('Left unguarded:', this.skipped, ': ', (subject) => !held.has(subject)),
    ];
    if (this.waiting.size > 0) {
      const lines = [...section('EksGate.guard holds:', this.waiting, ' '), ...unguarded];
      Annotations.of(cluster).addInfoV2('eks-gate:guard', lines.join('\n'));
      return;
    }
    const why =
      stepCount === 0
        ? 'No chart, manifest, patch, add-on or association of this app or stage is on this cluster.'
        : 'No step that it may hold depends on a chart, an add-on, a CRD or a service account.';
    const lines = [`EksGate.guard added no gate. ${why}`, ...unguarded];
    Annotations.of(cluster).addWarningV2('eks-gate:nothingGuarded', lines.join('\n'));
  }
}

/** The id that the user gave, and its stack if the app has several. */
export function nameOf(subject: IConstruct): string {
  const { id } = (CfnResource.isCfnResource(subject) ? ownerOf(subject) : subject).node;
  const name = id.replace(/^(chart|manifest)-/, '');
  const stacks = subject.node.root.node.children.filter((child) => Stack.isStack(child));
  return stacks.length === 1 ? name : `${Stack.of(subject).node.id}/${name}`;
}

export function listOf(names: string[]): string {
  const rest = names.length - MAX_NAMES;
  return rest > 1 ? `${names.slice(0, MAX_NAMES).join(', ')} and ${String(rest)} more` : names.join(', ');
}

type Entries = Map<string, Set<IConstruct>>;

function add(entries: Entries, text: string, subject: IConstruct): void {
  entries.set(text, (entries.get(text) ?? new Set()).add(subject));
}

function section(
  title: string,
  entries: Entries,
  separator: string,
  isShown?: (subject: IConstruct) => boolean,
): string[] {
  const lines = [...entries].flatMap(([text, subjects]) => {
    const names = [...subjects].filter(isShown ?? Boolean).map(nameOf);
    return names.length > 0 ? `  ${listOf([...new Set(names)])}${separator}${text}` : [];
  });
  const rest = lines.length - MAX_LINES;
  const shown = rest > 1 ? [...lines.slice(0, MAX_LINES), `  and ${String(rest)} more like these`] : lines;
  return lines.length > 0 ? [title, ...shown] : [];
}
