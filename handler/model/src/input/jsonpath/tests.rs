use jsonpath_rust::query::js_path_process;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

#[test]
fn paths_as_kubectl_users_type_them() {
    let object = json!({
        "metadata": {"annotations": {"example.com/load-balancer": "nlb"}},
        "status": {"phase": "Bound", "v2": {"a": 1}, "conditions": [
            {"type": "Synced", "status": "False", "load": 0.5},
            {"type": "a.b/Ready", "status": "True", "load": 2},
        ]},
    });
    for (path, expected) in [
        ("{.status.phase}", json!(["Bound"])),
        ("'{ .status.phase }'", json!(["Bound"])),
        ("status.phase", json!(["Bound"])),
        ("$.status.v2.a", json!([1])),
        ("..phase", json!(["Bound"])),
        (r".metadata.annotations.example\.com/load-balancer", json!(["nlb"])),
        (r"{.metadata.annotations['example\.com/load-balancer']}", json!(["nlb"])),
        (r#"{.status.conditions[?(@.type=="a.b/Ready")].status}"#, json!(["True"])),
        (".status.conditions[?(@.type != 'Synced')].status", json!(["True"])),
        (".status.conditions[?(@.load<1.5)].type", json!(["Synced"])),
        (".status.conditions[*].status", json!(["False", "True"])),
        (".status.conditions[-1:].status", json!(["True"])),
        (".status.conditions.[0].type", json!(["Synced"])),
        (".status.missing[0].x", json!([])),
    ] {
        let parsed: JsonPath = path.parse().unwrap();
        assert_eq!(json!(parsed.select(&object).unwrap()), expected, "{path}");
    }
}

#[test]
fn templates_and_broken_paths_are_refused() {
    let nested = format!(".a{}", "[?(@.a".repeat(40));
    for path in ["{.a}{.b}", "{range .items[*]}{.a}{end}", ".a[", ".a['b", "{}", &nested] {
        assert!(path.parse::<JsonPath>().is_err(), "{path}");
    }
}

fn path(written: &str) -> JsonPath {
    written.parse().unwrap()
}

#[test]
fn limits_are_refused_with_their_number() {
    for (written, words) in [
        ("[?$..*[?$..*[?$..*[?$..*.x]]]]".to_owned(), "limit of 3 descents"),
        ("[*,*,*,*,*,*,*,*,*,*,*,*]".repeat(7), "limit of 256 combinations"),
        ("[0,0]".repeat(9), "limit of 256 combinations"),
        ("[?((((@.a))))]".to_owned(), "limit of 4"),
        ("[?length(value(@.a)) > 0]".to_owned(), "functions deeper than the limit of 1"),
        ("[?match(@.a, 'a+')]".to_owned(), "match() or search()"),
        ("[?(!search(@.a, @.b))]".to_owned(), "match() or search()"),
        (".a".repeat(513), "limit of 1024"),
    ] {
        let error = written.parse::<JsonPath>().err().unwrap();
        assert!(error.contains(words), "{error}");
    }
    for written in ["..a..b..c", &"[0,0]".repeat(8), "[?(@.match=='search(..,..,..,..)')]"] {
        path(written);
    }
}

#[test]
fn a_costly_path_finds_nothing_rather_than_a_part() {
    let numbers: Vec<usize> = (0..2_000).collect();
    let object = json!({"a": numbers, "b": numbers, "text": "x".repeat(100_000)});
    for written in [
        ".a[?$.b[*]]",
        ".a[?$..text]",
        ".a[?$.a == $.b]",
        ".a[?$.text >= $.text]",
        ".a[?length($.text) > 0]",
        ".a[?in(@, $.b)]",
        "[?subset_of(@, $.b)]",
    ] {
        assert_eq!(path(written).select(&object), Err(TooCostly), "{written}");
    }
}

#[test]
fn everyday_paths_are_answered_on_the_largest_objects() {
    let conditions = vec![json!({"type": "Ready", "status": "True"}); 45_000];
    let wide = json!({"status": {"conditions": conditions}});
    let deep = (0..100).fold(wide.clone(), |inner, _| json!({"a": inner}));
    let long_key = json!({"k".repeat(750_000): vec![0; 350_000]});
    for (written, object, count) in [
        (r#"{.status.conditions[?(@.type=="Ready")].status}"#, &wide, 45_000),
        (r#"..status..[?(@.type=="Ready" && @.status!="False")]['type','status']"#, &deep, 90_000),
        ("..type", &deep, 45_000),
        ("..*", &long_key, 350_001),
    ] {
        assert_eq!(path(written).select(object).unwrap().len(), count, "{written}");
    }
}

fn any_object() -> impl Strategy<Value = Value> {
    let leaf = prop::sample::select(vec![
        json!(null),
        json!(true),
        json!(0),
        json!(1),
        json!(1.0),
        json!("a"),
        json!("b"),
    ]);
    let value = leaf.prop_recursive(3, 40, 5, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..6).prop_map(Value::from),
            prop::collection::btree_map("[ab]", inner, 1..3).prop_map(|fields| json!(fields)),
        ]
    });
    (prop::collection::vec(value.clone(), 2..6), value).prop_map(|(a, b)| json!({"a": a, "b": b}))
}

fn any_selector() -> impl Strategy<Value = String> {
    let operand =
        r"[@$](\.[ab]|\[-?1\]){0,2}|[01]|'[ab]'|true|null|length\(@(\.a)?\)|value\(@\.\*\)";
    let test = prop_oneof![
        (operand, "==|!=|<=?|>=?", operand).prop_map(|(a, is, b)| format!("{a} {is} {b}")),
        r"!?[@$](\.[ab*]|\.\.[ab]|\.a\[\?@\.b\]){1,2}",
        r"!?(in|nin|any_of|none_of|subset_of)\(@(\.a)?, \$\.[ab]\)",
        r"(count|length)\(@\.\*\) > [01]",
    ]
    .boxed();
    prop_oneof![
        r"'[ab]'|\*|0|-?[1-3]",
        "(0|-?[1-7])?:(0|-?[1-7])?(:(0|-?[12]))?",
        test.clone().prop_map(|test| format!("?({test})")),
        ("!?", test.clone(), r"&&|\|\|", test)
            .prop_map(|(not, a, and, b)| format!("?{not}({a} {and} {b})")),
    ]
}

fn any_path(segments: usize) -> impl Strategy<Value = String> {
    let segment = (r"(\.\.)?", prop::collection::vec(any_selector(), 1..3))
        .prop_map(|(descent, union)| format!("{descent}[{}]", union.join(",")));
    prop::collection::vec(segment, 1..=segments).prop_map(|segments| segments.concat())
}

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(9535),
        failure_persistence: None,
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(seeded(1_000))]

    #[test]
    fn a_path_finds_what_the_library_finds(written in any_path(2), object in any_object()) {
        let parsed = written.parse::<JsonPath>();
        prop_assume!(!parsed.as_ref().is_err_and(|error| error.contains("limit")));
        let parsed = parsed.unwrap();
        let found = parsed.select(&object);
        prop_assume!(found.is_ok());
        let expected = js_path_process(&parsed.query, &object).unwrap();
        prop_assert_eq!(found, Ok(expected.into_iter().map(|found| found.val()).collect()));
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_path_is_refused_at_a_limit_or_bounded(
        written in prop_oneof![any_path(5), r"(\.\.\*|\[\*(,\*){1,5}\]|\[\?\$\.\.\*\]|\[:,::-1\]){1,8}"],
        depth in 0..100_usize,
    ) {
        const WIDTH: usize = 300;
        let object = (0..depth).fold(json!(vec![0; WIDTH]), |inner, _| json!([inner]));
        match written.parse::<JsonPath>() {
            Ok(parsed) => prop_assert!(parsed.select(&object).unwrap_or_default().len() <= 100 * (WIDTH + depth + 1)),
            Err(error) => prop_assert!(error.contains("limit of"), "{error}"),
        }
    }
}
