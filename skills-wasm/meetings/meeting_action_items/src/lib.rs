//! Extracts tasks from meeting notes or a transcript, line by line, using the phrases with which people take on
//! work.

mod phrases;
mod table;

use serde::{Deserialize, Serialize};
use skillet_sdk::{Context, Failure};

use crate::{
    phrases::{Phrases, Section},
    table::Columns,
};

skillet_sdk::skill!(extract);

#[derive(Deserialize)]
struct Arguments {
    notes: String,
}

#[derive(Default, Serialize)]
struct Output {
    action_items: Vec<ActionItem>,
    decisions: Vec<Decision>,
}

#[derive(Serialize)]
struct ActionItem {
    task: String,
    owner: Option<String>,
    due: Option<String>,
    line: usize,
}

#[derive(Serialize)]
struct Decision {
    text: String,
    line: usize,
}

fn extract(arguments: Arguments, _: &Context) -> Result<Output, Failure> {
    prose::readable(&arguments.notes, "`notes`")?;
    let notes = prose::normalize(&arguments.notes);
    let phrases = Phrases::new();
    let mut output = Output::default();
    let mut section = Section::Other;
    let (mut has_entries, mut after_gap) = (false, false);
    // This is `Some` inside a table, and holds the table's columns if the table lists tasks.
    let mut table: Option<Option<Columns>> = None;
    for (raw, line) in notes.lines().zip(1..) {
        let (text, is_item) = prose::strip_list_marker(raw);
        let text = text.replace("**", "").replace("</v>", "");
        // A table that is pasted from Word or a spreadsheet has tabs between its cells.
        let (row, is_markdown) = if text.starts_with('|') { (text.as_str(), true) } else { (raw, false) };
        if is_markdown || row.contains('\t') {
            let columns = table.unwrap_or_else(|| Columns::from_header(row));
            if is_markdown || columns.is_some() {
                output
                    .action_items
                    .extend(table.replace(columns).flatten().and_then(|columns| columns.read(row, line)));
                continue;
            }
        }
        table = None;
        let text = text.replace('\t', " ");
        if let Some(heading) = phrases.heading(&text, is_item) {
            (section, has_entries) = (heading, false);
            continue;
        }
        if text.is_empty() {
            after_gap = true;
            continue;
        }
        // A list ends where prose begins after a blank line.
        if has_entries && after_gap && !is_item {
            section = Section::Other;
        }
        (has_entries, after_gap) = (true, false);
        if phrases.is_done(&text) {
            continue;
        }

        let (marked, text) = phrases.strip_marker(&text);
        if phrases.is_nothing(text) {
            continue;
        }
        let (speaker, said) = phrases.split_speaker(text);
        let item = |task: &str, owner: Option<&str>| ActionItem {
            task: task.into(),
            owner: owner.map(Into::into),
            due: phrases.due(task).map(Into::into),
            line,
        };
        match marked.unwrap_or(section) {
            Section::Actions => output
                .action_items
                .push(item(said, phrases.owner(said, speaker).or(phrases.listed_owner(said)).or(speaker))),
            Section::Decisions => output.decisions.push(Decision { text: text.into(), line }),
            Section::Other => {
                for sentence in
                    prose::sentences(said).into_iter().flat_map(|sentence| phrases.clauses(sentence))
                {
                    if phrases.is_decision(sentence) {
                        output.decisions.push(Decision { text: sentence.into(), line });
                    } else if let Some(owner) = phrases.commitment(sentence, speaker) {
                        output.action_items.push(item(sentence, owner));
                    }
                }
            }
        }
    }
    Ok(output)
}
