"""Imports in handler/src run one way, between files and between folders."""

import graphlib
import re
import unittest
from pathlib import Path, PurePosixPath

SOURCE = Path(__file__).resolve().parent.parent / "handler" / "src"
# A folder may import only from those after it.
LAYERS = (
    *("lambda", "cli", "access", "engine", "spec", "checks", "requirements"),
    *("probe", "kube", "aws", "input", "rules", "model"),
)

TOKEN = re.compile(
    r"""(?P<ignored> //[^\n]* | /\*.*?\*/
        | [bc]?r(?P<fence>\#*)".*?"(?P=fence) | "(?:\\.|[^"\\])*" | '(?:\\.[^']*|[^'\\])' )
    | \w+ | :: | \S""",
    re.DOTALL | re.VERBOSE,
)
TEST_ONLY = ["#", "[", "cfg", "(", "test", ")", "]"]
DEFINERS = {"fn", "struct", "enum", "trait", "type", "const", "static"}
BRACKETS = {"{": 1, "(": 1, "[": 1, "}": -1, ")": -1, "]": -1}


def tokens_of(text):
    return [match[0] for match in TOKEN.finditer(text) if not match["ignored"]]


def end_of_item(tokens, start):
    """The position after the item, field or statement that begins at `start`."""
    depth, is_item = 0, False
    for at in range(start, len(tokens)):
        token = tokens[at]
        depth += BRACKETS.get(token, 0)
        is_item |= token in DEFINERS or token == "impl"
        if depth < 0:
            return at
        if depth == 0 and (token in (";", "}") or (token == "," and not is_item)):
            return at + 1
    return len(tokens)


def use_tree(tokens, prefix=()):
    """Takes one tree off the front of `tokens`, and yields each (name, path) that it binds."""
    path = prefix
    while tokens[0] not in (",", "}", ";", "as"):
        token = tokens.pop(0)
        if token == "{":
            while tokens[0] != "}":
                yield from use_tree(tokens, path)
                if tokens[0] == ",":
                    tokens.pop(0)
            tokens.pop(0)
            return
        if token != "::" and not (token == "self" and path):
            path += (token,)
    name = path[-1]
    if tokens[0] == "as":
        name = tokens[1]
        del tokens[:2]
    yield name, path


class Module:
    """A file or an inline `mod`, with the modules that it declares outside tests."""

    def __init__(self, files, file, tokens, parent=None, folder=""):
        self.file, self.parent = file, parent
        self.children, self.bound, self.defined = {}, {}, set()
        self.globs, self.used, self.exported = [], [], []
        at = 0
        while at < len(tokens):
            token, before, end = tokens[at], tokens[at - 1] if at else "", at + 1
            if tokens[at : at + len(TEST_ONLY)] == TEST_ONLY:
                end = end_of_item(tokens, at)
            elif token == "mod":
                end = end_of_item(tokens, at)
                self.declare(files, PurePosixPath(folder, tokens[at + 1]), tokens[at + 2 : end])
            elif token == "use" and tokens[at + 1] != "<":
                end = tokens.index(";", at) + 1
                self.bind(tokens[at + 1 : end], is_public=before in ("pub", ")"))
            elif before in DEFINERS:
                self.defined.add(token)
            elif token == "pub" and tokens[end : end + 2] == ["(", "in"]:
                end = tokens.index(")", at)
            elif token.isidentifier() and before != "::":
                while tokens[end : end + 1] == ["::"] and tokens[end + 1].isidentifier():
                    end += 2
                if end > at + 1 or before != ".":
                    self.used.append(tuple(tokens[at:end:2]))
            at = end

    def declare(self, files, folder, body):
        file = self.file
        if body == [";"]:
            file = f"{folder}.rs" if f"{folder}.rs" in files else f"{folder}/mod.rs"
            body = tokens_of(files[file])
        self.children[folder.name] = Module(files, file, body, self, folder)

    def bind(self, tokens, is_public):
        for name, path in use_tree(tokens):
            if name == "*":
                self.globs.append(path[:-1])
            elif path != (name,):
                self.bound[name] = path
            (self.exported if is_public else self.used).append(path)

    def walk(self):
        yield self
        for child in self.children.values():
            yield from child.walk()

    def resolve(self, path, seen=frozenset()):
        """A module, the file that defines an item, or None for what is outside the crate."""
        place = self
        for index, name in enumerate(path):
            if not isinstance(place, Module):
                break
            if name == "crate":
                while place.parent:
                    place = place.parent
            elif name == "super":
                place = place.parent
            elif name != "self":
                # A macro may define a name, so one that is asked of a module is taken to be there.
                place = place.find(name, seen) or (place.file if index else None)
        return place

    def find(self, name, seen):
        if (self, name) in seen:
            return None
        seen |= {(self, name)}
        if name in self.children:
            return self.children[name]
        if name in self.bound:
            return self.resolve(self.bound[name], seen)
        if name in self.defined:
            return self.file
        globbed = (self.resolve(path, seen) for path in self.globs)
        found = (module.find(name, seen) for module in globbed if isinstance(module, Module))
        return next(filter(None, found), None)


def imports(files, with_exports=False):
    """For each file that is built outside tests, the other files whose items it uses."""
    graph = {}
    for module in Module(files, "lib.rs", tokens_of(files["lib.rs"])).walk():
        paths = module.used + (module.exported if with_exports else [])
        places = {module.resolve(path) for path in set(paths)}
        used = {place for place in places if isinstance(place, str)} - {module.file}
        graph.setdefault(module.file, set()).update(used)
    return graph


def cycles(files):
    """Enough cycles that none is left once each is broken."""
    graph = {file: sorted(used) for file, used in sorted(imports(files).items())}
    found = []
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            found.append(" -> ".join(cycle))
            graph[cycle[0]].remove(cycle[1])
        else:
            return found


def upward_imports(files):
    def layer(file):
        return PurePosixPath(file).parts[0].removesuffix(".rs")

    return [
        f"{file} -> {other}"
        for file, used in sorted(imports(files, with_exports=True).items())
        for other in sorted(used)
        if layer(file) in LAYERS and layer(other) in LAYERS[: LAYERS.index(layer(file))]
    ]


class Handler(unittest.TestCase):
    def setUp(self):
        self.files = {
            file.relative_to(SOURCE).as_posix(): file.read_text(encoding="utf-8")
            for file in SOURCE.rglob("*.rs")
        }

    def test_no_import_cycle(self):
        found = cycles(self.files)
        self.assertEqual(len(found), 0, "\n" + "\n".join(found))

    def test_no_folder_imports_from_one_above_it(self):
        found = upward_imports(self.files)
        self.assertEqual(len(found), 0, "\n" + "\n".join(found))

    def test_the_crate_is_understood(self):
        self.assertIn("spec/problems.rs", imports(self.files)["cli/validate.rs"])


def crate(low):
    """`spec/high.rs` uses `input/low.rs`, which holds `low`."""
    return {
        "lib.rs": "mod input; mod spec;",
        "spec/mod.rs": "pub mod high; pub use self::high::{High, High as Alias}; pub use high::*;",
        "spec/high.rs": "use crate::input::Low; pub struct High; pub fn top() {}",
        "input/mod.rs": "mod low; pub use low::Low; #[cfg(test)] mod tests;",
        "input/low.rs": "pub struct Low; " + low,
        "input/tests.rs": "use crate::spec::High;",
    }


class Finder(unittest.TestCase):
    def test_a_cycle_is_named_however_it_is_written(self):
        for low in [
            "use crate::spec::high::High;",
            "use crate::spec::High;",
            "use crate::spec::Alias as _;",
            "use crate::{input, spec::{self, top}};",
            "use super::super::spec::high::*;",
            "use crate::spec; fn f() { spec::top() }",
            "fn f<'a>(_: &'a str) { g('\"', crate::spec::High::new(), '\"') }",
            "mod inner { use super::super::super::spec::High; }",
            "#[cfg(test)] mod tests { fn f() {} } use crate::spec::High;",
        ]:
            with self.subTest(low):
                files = crate(low)
                self.assertEqual(cycles(files), ["input/low.rs -> spec/high.rs -> input/low.rs"])
                self.assertEqual(upward_imports(files), ["input/low.rs -> spec/high.rs"])

    def test_a_parent_and_its_child_can_make_a_cycle(self):
        files = {"lib.rs": "mod a; struct Shared; fn f() { a::g() }", "a.rs": "use super::Shared;"}
        self.assertEqual(cycles(files), ["a.rs -> lib.rs -> a.rs"])

    def test_tests_comments_strings_and_other_crates_are_no_imports(self):
        for low in [
            "#[cfg(test)] mod tests { use crate::spec::High; }",
            "#[cfg(test)] use crate::spec::{High, top};",
            "// crate::spec::High\n/* crate::spec::High */",
            'const A: [&str; 2] = ["\\" crate::spec::High", r#"" crate::spec::High"#];',
            "use spec::High;",
        ]:
            with self.subTest(low):
                self.assertEqual(cycles(crate(low)) + upward_imports(crate(low)), [])
