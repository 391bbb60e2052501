use super::*;
use crate::Manifest;

fn read(front: &str) -> Result<Manifest, String> {
    let source = manifest_source(format!("---\n{front}\n---\nBody\n").as_bytes(), "folder");
    Ok(Manifest::check(&source.map_err(|diagnostics| diagnostics.to_string())?).unwrap())
}

#[test]
fn a_description_is_read_as_its_author_meant_it() {
    for (written, meant) in [
        (" Use when: asked for C# #tags", "Use when: asked for C# #tags"),
        (
            " One line\n  and another: here\nhttps://a.test/ too",
            "One line and another: here https://a.test/ too",
        ),
        (" \"Say \\\"hi\\\": now\"", "Say \"hi\": now"),
        (" \"Deck\" means: slides", "\"Deck\" means: slides"),
        (" 'It''s so'", "It's so"),
        (" >-\n  Folded:\n  text", "Folded: text"),
        ("\n  On the next: line", "On the next: line"),
        ("[Beta] Fills {{ a: b }} in C:\\", "[Beta] Fills {{ a: b }} in C:\\"),
        (" 触发词：表格: 合并", "触发词：表格: 合并"),
    ] {
        let front =
            format!("# A note\ndescription:{written}\nargument-hint: [a] [b]\nallowed-tools:\n- Bash(git:*)");
        assert_eq!(read(&front).unwrap().description, meant);
    }
}

#[test]
fn names_and_versions_are_completed() {
    for (front, name, version) in [
        ("", "folder", "1.0.0"),
        ("metadata: {version: 1.10, author: me}", "folder", "1.10.0"),
        ("version: 2025.01.15", "folder", "2025.1.15"),
        ("metadata:\n  version: 1.0-beta\n  author: @me: too", "folder", "1.0.0-beta"),
        ("metadata:\n    version:\n    author:\n      name: Me", "folder", "1.0.0"),
        ("name: PDF Tools\nversion: v2", "pdf-tools", "2.0.0"),
        ("name: 3D-print", "3d-print", "1.0.0"),
        ("name: acme:Deploy.app", "acme-deploy-app", "1.0.0"),
        ("name: 表格整理", "folder", "1.0.0"),
        ("name：a\nmetadata:\n  version: 1.10 # so far", "a", "1.10.0"),
        ("name: \"a\"\nmetadata: {version: \"1.2.3-rc.1\"}", "a", "1.2.3-rc.1"),
    ] {
        let skill = read(&format!("description: d\n{front}")).unwrap();
        assert_eq!((skill.name.as_str(), skill.version.to_string().as_str()), (name, version));
    }
}

#[test]
fn a_diagnostic_names_its_line_in_the_file_that_was_written() {
    for (front, said) in [
        ("description: d\nname: [a]", "SKILL.md:3: `name`"),
        ("description: d\ndescription: e", "SKILL.md:3: gives `description` twice"),
        ("name: a", "SKILL.md: `description`"),
        ("description: d\nmetadata:\n  version: soon", "SKILL.md:3: `version`"),
        ("description: d\nmetadata:\n  a: b\n  a: c", "SKILL.md:5"),
    ] {
        let diagnostic = read(front).unwrap_err();
        assert!(diagnostic.starts_with(said), "{diagnostic}");
    }
    assert!(manifest_source(b"# Title\n---\n", "a").unwrap_err().to_string().contains("no front matter"));
}

#[test]
fn the_stored_manifest_is_the_same_however_the_file_was_saved() {
    let clean = "---\nname: a\ndescription: d\nmetadata:\n  examples: |\n    one\n    two\n  change_why: w\n---\nBody";
    let stored = "{\n  \"name\": \"a\",\n  \"version\": \"1.0.0\",\n  \"description\": \"d\",\n  \"examples\": [\n    \"one\",\n    \"two\"\n  ],\n  \"change\": {\n    \"why\": \"w\"\n  },\n  \"execution\": {\n    \"instructions\": \"SKILL.md\"\n  }\n}\n";
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        format!("\n{}", clean.replace("---", "--- ")),
        clean.into(),
    ];
    for content in saved.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(String::from_utf8(manifest_source(&content, "b").unwrap()).unwrap(), stored);
    }
}
