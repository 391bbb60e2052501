//! The frame around every page.

use maud::{DOCTYPE, Markup, html};
use skillet_proto::Rights;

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

impl Section {
    fn is_open_to(self, rights: Rights) -> bool {
        match self {
            Self::Waiting => rights.tickets,
            Self::Calls => rights.calls,
            Self::Skills | Self::Playground => rights.skills,
        }
    }
}

/// `menu` has the page's own section, and the visitor's rights.
pub fn page(menu: Option<(Section, Rights)>, title: &str, is_signed_in: bool, content: Markup) -> Markup {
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
                    @if let Some((current, rights)) = menu {
                        nav {
                            @for (section, path, name) in SECTIONS.into_iter().filter(|(section, ..)| section.is_open_to(rights)) {
                                a href=(path) aria-current=[(current == section).then_some("page")] { (name) }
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
