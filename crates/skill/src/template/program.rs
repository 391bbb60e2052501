//! Compiles a template with MiniJinja, and patches the bytecode so that each operator calls Skillet's version.
//!
//! MiniJinja has no way to overload an operator. Its `machinery` module has no stable interface, so MiniJinja's
//! version is pinned.

use std::{collections::BTreeMap, ops::Range};

use minijinja::{
    AutoEscape, Environment, Error, Value,
    machinery::{self, CodeGenerator, Instruction, Instructions, Token},
};

use super::environment::{CHAIN_LINK, CHAINABLE, LITERAL};
use crate::text::clip;

/// This index tells the virtual machine to look a filter or a test up each time.
const UNCACHED: u8 = u8::MAX;

/// Why a template failed, and at which expression. The message quotes the template, and never its data.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TemplateError(String);

pub(super) fn render(file: &str, template: &str, context: Value) -> Result<String, TemplateError> {
    let source = Source::new(template, false);
    let run = || {
        let mut generator = CodeGenerator::new(file, &source.exact);
        generator.compile_stmt(&machinery::parse(&source.exact, file, Default::default())?);
        let (mut code, mut blocks) = generator.finish();
        let mut text = String::new();
        [&mut code].into_iter().chain(blocks.values_mut()).for_each(replace_operators);
        let out = &mut machinery::make_string_output(&mut text);
        machinery::eval(&CHAINABLE, &code, context, &blocks, out, escaping(file))?;
        Ok(text)
    };
    run().map_err(|error: Error| {
        let place = error.line().filter(|_| !file.is_empty()).map(|line| format!("{file}, line {line}: "));
        source.describe(&error, &place.unwrap_or_default(), error.range())
    })
}

pub(super) fn evaluate<T>(
    environment: &Environment,
    expression: &str,
    context: Value,
    convert: impl FnOnce(&Value) -> Result<T, Error>,
) -> Result<T, TemplateError> {
    let source = Source::new(expression, true);
    let run = || {
        let mut generator = CodeGenerator::new("", &source.exact);
        generator.compile_expr(&machinery::parse_expr(&source.exact)?);
        let (mut code, _) = generator.finish();
        let blocks = BTreeMap::new();
        let mut unused = String::new();
        replace_operators(&mut code);
        let out = &mut machinery::make_string_output(&mut unused);
        let (value, _) = machinery::eval(environment, &code, context, &blocks, out, AutoEscape::None)?;
        convert(&value.unwrap_or_default())
    };
    run().map_err(|error| source.describe(&error, "", Some(0..source.exact.len())))
}

fn escaping(file: &str) -> AutoEscape {
    let name =
        [".j2", ".jinja2", ".jinja"].iter().find_map(|ending| file.strip_suffix(ending)).unwrap_or(file);
    match name.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase()).as_deref() {
        Some("html" | "htm" | "xml") => AutoEscape::Html,
        Some("json") => AutoEscape::Json,
        _ => AutoEscape::None,
    }
}

/// A template whose numbers are spelt as texts, which MiniJinja can neither round nor fold into constants.
struct Source<'a> {
    written: &'a str,
    exact: String,
    /// For each number, where it ends in `exact` and in `written`.
    ends: Vec<(usize, usize)>,
}

impl<'a> Source<'a> {
    fn new(written: &'a str, is_expression: bool) -> Self {
        let mut exact = String::new();
        let mut ends = Vec::new();
        let mut copied = 0;
        let mut after_dot = false;
        let tokens = machinery::tokenize(written, is_expression, Default::default());
        for (token, span) in tokens.map_while(Result::ok) {
            let place = span.start_offset as usize..span.end_offset as usize;
            let digits = match &token {
                // In `rows.0`, the number is a field.
                _ if after_dot => None,
                Token::Int(number) => Some(number.to_string()),
                Token::Int128(number) => Some(number.to_string()),
                Token::Float(_) => Some(written[place.clone()].replace('_', "")),
                _ => None,
            };
            after_dot = matches!(token, Token::Dot);
            if let Some(digits) = digits {
                exact.push_str(&format!("{}('{digits}'|{LITERAL})", &written[copied..place.start]));
                copied = place.end;
                ends.push((exact.len(), copied));
            }
        }
        exact.push_str(&written[copied..]);
        Self { written, exact, ends }
    }

    fn describe(&self, error: &Error, place: &str, range: Option<Range<usize>>) -> TemplateError {
        let as_written = |offset: usize| {
            let before = self.ends.iter().rfind(|(exact, _)| *exact <= offset);
            before.map_or(offset, |(exact, written)| written + (offset - exact))
        };
        let code = range.and_then(|range| self.written.get(as_written(range.start)..as_written(range.end)));
        let code = code.map(|code| format!("in `{}`, ", clip(code.trim(), 200))).unwrap_or_default();
        let why = error.detail().map_or_else(|| error.kind().to_string(), Into::into);
        TemplateError(format!("{place}{code}{}", clip(&why, 300)))
    }
}

fn replace_operators(code: &mut Instructions) {
    let mut links = Vec::new();
    let mut at = 0;
    while let Some(instruction) = code.get_mut(at) {
        let filter = |name| Instruction::ApplyFilter(name, Some(2), UNCACHED);
        let test = |name| Instruction::PerformTest(name, Some(2), UNCACHED);
        *instruction = match &*instruction {
            Instruction::Add => filter("+"),
            Instruction::Sub => filter("-"),
            Instruction::Mul => filter("*"),
            Instruction::Div => filter("/"),
            Instruction::IntDiv => filter("//"),
            Instruction::Rem => filter("%"),
            Instruction::Pow => filter("**"),
            Instruction::StringConcat => filter("~"),
            Instruction::Neg => Instruction::ApplyFilter("-x", Some(1), UNCACHED),
            Instruction::Eq => test("=="),
            Instruction::Ne => test("!="),
            Instruction::Lt => test("<"),
            Instruction::Lte => test("<="),
            Instruction::Gt => test(">"),
            Instruction::Gte => test(">="),
            Instruction::In => test("in"),
            other => {
                // The type of the operator is private, but its names are those of the tests.
                if let Instruction::CompareAndPreserve(operator) = other {
                    let test = format!("{operator:?}").to_lowercase().replace("te", "e").replace("not", "!");
                    links.push((at, test));
                }
                other.clone()
            }
        };
        at += 1;
    }
    links.iter().for_each(|(at, test)| replace_chain_link(code, *at, test));
}

/// Replaces one comparison of a chain such as `1 < x < 5`, which must leave its right operand on the stack under its
/// result. That takes several instructions, which go at the end of the code so that no jump has to move.
fn replace_chain_link(code: &mut Instructions, at: u32, test: &str) {
    let span = code.get_span(at).unwrap_or_default();
    let past = code.add(Instruction::Jump(u32::MAX));
    let detour = [
        Instruction::LoadConst(test.into()),
        Instruction::ApplyFilter(CHAIN_LINK, Some(3), UNCACHED),
        Instruction::UnpackList(2),
        Instruction::Jump(at + 1),
    ];
    for instruction in detour {
        code.add_with_span(instruction, span);
    }
    if let Some(link) = code.get_mut(at) {
        *link = Instruction::Jump(past + 1);
    }
}
