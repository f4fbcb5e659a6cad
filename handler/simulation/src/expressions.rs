//! Random CEL, most of it well formed.

use proptest::prelude::*;

/// Mostly well formed, so that evaluation is reached.
pub fn expressions() -> impl Strategy<Value = String> {
    let leaves = prop::sample::select(
        &[
            "self",
            "x",
            "spec.password",
            "spec.replicas",
            "status.conditions",
            "status.?none",
            "true",
            "9223372036854775807",
            "-9223372036854775808",
            "0",
            "1u",
            "1.5",
            "'é'",
            "b'a'",
            "null",
            "[]",
        ][..],
    );
    let shapes = [
        "A + B",
        "A - B",
        "A * B",
        "A / B",
        "A % B",
        "A == B",
        "A < B",
        "A in B",
        "A || B",
        "A && B",
        "A ? B : A",
        "A[B]",
        "A[?B]",
        "[A, ?B]",
        "{A: B}",
        "{?A: B}",
        "-A",
        "!A",
        "has(A.a)",
        "A.all(x, B)",
        "A.exists_one(x, B)",
        "A.map(x, B)",
        "A.map(x, B, A)",
        "A.filter(x, B)",
        "A.matches(B)",
        "A.substring(B)",
        "A.substring(B, B)",
        "A.orValue(B)",
        "A.optMap(x, B)",
        "int(A)",
        "uint(A)",
        "string(A)",
        "size(A)",
        "type(A)",
        "A.value()",
        "A.trim()",
    ];
    let grown = leaves.prop_map(str::to_owned).prop_recursive(5, 40, 2, move |inner| {
        (prop::sample::select(shapes.to_vec()), inner.clone(), inner).prop_map(|(shape, a, b)| {
            let part = |c| match c {
                'A' => format!("({a})"),
                'B' => format!("({b})"),
                other => other.to_string(),
            };
            shape.chars().map(part).collect()
        })
    });
    let damaged = (grown.clone(), any::<prop::sample::Index>(), "\\PC{0,3}");
    let damaged = damaged.prop_map(|(text, at, noise)| {
        let cut = text.floor_char_boundary(at.index(text.len()));
        format!("{}{noise}{}", &text[..cut], &text[text.ceil_char_boundary(cut + 1)..])
    });
    prop_oneof![4 => grown, 2 => damaged, 1 => "\\PC{0,40}"]
}
