//! Checks the relative links and anchors in the documentation.

use std::{
    fs,
    path::{Path, PathBuf},
};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use walkdir::WalkDir;

use crate::support::repository;

#[test]
fn every_relative_link_and_anchor_resolves() {
    let broken: Vec<String> = pages().iter().flat_map(|page| broken_links(page)).collect();
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn a_missing_file_or_heading_is_reported() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.md");
    let links = "[a](#the-run-command-1st) [b](page.md) [c](https://example.com) [d](#other) ![e](gone.png)";
    fs::write(&page, format!("# The `run` command: 1st\n\n{links}")).unwrap();
    assert_eq!(broken_links(&page), ["#other", "gone.png"].map(|link| format!("{}: {link}", page.display())));
}

/// The Markdown files at the repository's root and under `docs/`.
fn pages() -> Vec<PathBuf> {
    let root = WalkDir::new(repository()).max_depth(1);
    let entries = root.into_iter().chain(WalkDir::new(repository().join("docs")));
    entries
        .map(|entry| entry.unwrap().into_path())
        .filter(|path| path.extension() == Some("md".as_ref()))
        .collect()
}

fn broken_links(page: &Path) -> Vec<String> {
    let markdown = fs::read_to_string(page).unwrap();
    let links = Parser::new_ext(&markdown, Options::ENABLE_TABLES).filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url),
        _ => None,
    });
    let broken = links.filter(|link| !link.contains("://") && !resolves(page, link));
    broken.map(|link| format!("{}: {link}", page.display())).collect()
}

fn resolves(page: &Path, link: &str) -> bool {
    let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if path.is_empty() { page.to_owned() } else { page.parent().unwrap().join(path) };
    target.exists() && (anchor.is_empty() || anchors(&target).iter().any(|known| known == anchor))
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let mut anchors = Vec::new();
    let mut heading = String::new();
    for event in Parser::new(&fs::read_to_string(page).unwrap()) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(text) | Event::Code(text) => heading.push_str(&text),
            Event::End(TagEnd::Heading(_)) => {
                let anchor = heading.to_lowercase().replace(' ', "-");
                anchors.push(anchor.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).collect());
            }
            _ => {}
        }
    }
    anchors
}
