use serde_json::json;

use super::*;

const HEAD: &str = "name: weather\nversion: 1.4.0\ndescription: 查询天气 forecast\n";

fn with(extra: &str) -> Manifest {
    Manifest::check(format!("{HEAD}{extra}").as_bytes()).unwrap()
}

fn refusal(source: impl AsRef<[u8]>) -> String {
    Manifest::check(source.as_ref()).unwrap_err().to_string()
}

#[test]
fn three_keys_are_enough() {
    let manifest = with("");
    assert_eq!((manifest.domain.as_str(), manifest.pool.as_str()), ("general", "default"));
    assert_eq!((manifest.component.as_str(), manifest.effects), ("skill.wasm", Effects::None));
    assert_eq!(
        manifest.limits,
        RunLimits { fuel: 2_000_000_000, memory_bytes: 64 << 20, timeout: Duration::from_secs(10) }
    );
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = format!(
        "{HEAD}negative_description: |\n  不查历史\n  not the past\ntrigger_hint: rain, 下雨、气温，雪\n"
    );
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved = [
        format!("\u{feff}{clean}").into_bytes(),
        clean.replace('\n', "\r\n").into_bytes(),
        format!("---\n# 注释\n{clean}\n\n").into_bytes(),
        clean.trim_end().as_bytes().to_vec(),
        utf16,
    ];
    let expected = Manifest::check(clean.as_bytes()).unwrap();
    assert_eq!(expected.trigger_hints, ["rain", "下雨", "气温", "雪"]);
    assert_eq!(expected.negative_description.as_deref(), Some("不查历史\nnot the past"));
    for source in saved {
        assert_eq!(format!("{:?}", Manifest::check(&source).unwrap()), format!("{expected:?}"));
    }
}

#[test]
fn another_encoding_is_refused_rather_than_garbled() {
    let gbk = [b"name: a\nversion: 1.0.0\ndescription: ".as_slice(), b"\xcc\xec\xc6\xf8\n"].concat();
    assert!(refusal(gbk).contains("Save it as UTF-8"));
}

#[test]
fn limits_are_read_as_people_write_them() {
    for fuel in ["5000000000", "5e9", "5_000_000_000", "\"5000000000\""] {
        assert_eq!(with(&format!("limits: {{fuel: {fuel}}}")).limits.fuel, 5_000_000_000, "{fuel}");
    }
    for memory in ["128MiB", "128 MiB", "128Mi", "134217728"] {
        assert_eq!(with(&format!("limits: {{memory: {memory}}}")).limits.memory_bytes, 128 << 20, "{memory}");
    }
    assert_eq!(with("timeout_seconds: 0.5").limits.timeout, Duration::from_millis(500));
}

#[test]
fn a_plain_map_of_fields_becomes_json_schema() {
    let manifest = with(
        "parameters:\n  type: {enum: [yes, no], required: true}\n  y: number\n  \
         at: {type: object, required: false, properties: {lat: {type: number, required: true}}}",
    );
    let at = json!({"type": "object", "properties": {"lat": {"type": "number"}}, "required": ["lat"]});
    let properties = json!({"type": {"enum": ["yes", "no"]}, "y": {"type": "number"}, "at": at});
    assert_eq!(
        manifest.input_schema.as_value(),
        &json!({"type": "object", "properties": properties, "required": ["type"]})
    );
}

#[test]
fn examples_are_texts_or_maps() {
    let manifest = with("examples:\n  - 明天冷吗\n  - {input: cold?, arguments: {days: 3}}");
    let expected = [
        Example { input: "明天冷吗".into(), arguments: None },
        Example { input: "cold?".into(), arguments: Some(json!({"days": 3})) },
    ];
    assert_eq!(manifest.examples, expected);
}

#[test]
fn a_fault_names_its_line_field_and_remedy() {
    for (line, field, remedy) in [
        ("descripton: x", "`descripton`: unknown key", "Did you mean `description`?"),
        ("limits: {memroy: 1MiB}", "`limits.memroy`", "Did you mean `memory`?"),
        ("limits: {memory: 64}", "`limits.memory`", "with its unit"),
        ("limits: {fuel: -1}", "`limits.fuel`", "from 1 to"),
        ("timeout_seconds: 10s", "`timeout_seconds`", "no unit"),
        ("pool: GPU pool", "`pool`", "lowercase letters"),
        ("format: 2", "`format`", "upgrade Skillet"),
        ("examples: [{note: x}]", "`examples[0]`", "in quotes"),
        ("execution: {component: ../x.wasm}", "`execution.component`", "such as `skill.wasm`"),
        ("execution: {component: /etc/x.wasm}", "`execution.component`", "such as `skill.wasm`"),
        (
            "input_schema: {type: object, properties: {a: {type: strng}}}",
            "properties.a.type",
            "JSON Schema 2020-12",
        ),
        ("input_schema: {properties: {a: {type: string}}}", "`input_schema`", "Add `type: object`"),
        ("input_schema: {type: array}", "`input_schema`", "Use `type: object`"),
        ("input_schema: {$ref: 'file:///schema.json'}", "`input_schema`", "inside the schema"),
        ("result_summarizer: '{{ result.n }}'", "`result` is not defined", "`input` and `output`"),
        ("input_schema: {text: str}", "`str`, which is not a type", "string, integer"),
        (
            "input_schema: {a: {type: string, requried: true}}",
            "`input_schema.a.requried`",
            "Did you mean `required`?",
        ),
        (
            "input_schema: {n: {type: integer, default: abc}}",
            "`n`: \"abc\" is not of type",
            "a default that fits",
        ),
        ("valid_result: output.n >", "`valid_result`", "an expression"),
        ("author: a: b", "not valid YAML", "quote text"),
        ("name: again", "not valid YAML", "each key once"),
    ] {
        let message = refusal(format!("{HEAD}{line}\n"));
        assert!(
            message.starts_with("skill.yaml:4: ") && message.contains(field) && message.contains(remedy),
            "{message}"
        );
    }
}

#[test]
fn a_version_needs_three_parts() {
    for version in ["1.0", "1", "'1.0'", "v1.0.0"] {
        let message = refusal(format!("name: a\nversion: {version}\ndescription: d"));
        assert!(
            message.starts_with("skill.yaml:2: `version`") && message.contains("`version: 1.0.0`"),
            "{message}"
        );
    }
}

#[test]
fn every_fault_is_reported_at_once() {
    let Faults(faults) = Manifest::check(b"name: Bad Name\nversion: 1.0\nefects: none").unwrap_err();
    let fields: Vec<_> = faults.iter().filter_map(|fault| fault.field.as_deref()).collect();
    assert_eq!(fields, ["description", "name", "version", "efects"]);
}

#[test]
fn what_is_not_run_is_refused_and_its_defaults_are_not() {
    with("confirm: none\nfallback: []\ndependencies: {http: [], volumes: [], secrets: [], databases: []}");
    for line in [
        "effects: irreversible",
        "confirm: operator",
        "fallback: [{type: retry}]",
        "execution: {steps: []}",
        "dependencies: {http: ['https://example.com']}",
    ] {
        assert!(refusal(format!("{HEAD}{line}")).contains("does not support"), "{line}");
    }
}

#[test]
fn an_alias_bomb_and_an_oversized_file_are_refused() {
    let levels: String =
        (1..12).map(|n| format!("k{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(","))).collect();
    assert!(refusal(format!("{HEAD}k0: &a0 x\n{levels}")).contains("not valid YAML"));
    assert!(refusal(format!("{HEAD}#{}", " ".repeat(1 << 20))).contains("over the limit of 1.0 MiB"));
}
