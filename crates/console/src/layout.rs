//! The frame around every page.

use maud::{DOCTYPE, Markup, html};

#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    Waiting,
    Calls,
    Skills,
    Playground,
}

const SECTIONS: [(Section, &str, &str); 4] = [
    (Section::Waiting, "/console/waiting", "Waiting"),
    (Section::Calls, "/console/calls", "Calls"),
    (Section::Skills, "/console/skills", "Skills"),
    (Section::Playground, "/console/routes", "Playground"),
];

pub fn page(current: Option<Section>, title: &str, is_signed_in: bool, content: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Skillet" }
                link rel="icon" href="data:,";
                link rel="stylesheet" href="/console/style.css";
            }
            body {
                header {
                    b { "Skillet" }
                    @if current.is_some() {
                        nav {
                            @for (section, path, name) in SECTIONS {
                                a href=(path) aria-current=[(current == Some(section)).then_some("page")] { (name) }
                            }
                        }
                    }
                    @if is_signed_in {
                        form method="post" action="/console/sign-out" { button { "Sign out" } }
                    }
                }
                main { (content) }
            }
        }
    }
}
