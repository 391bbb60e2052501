//! Checks a template before it runs: its syntax, and the names, fields, filters and tests that it uses.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use minijinja::{
    Error,
    machinery::{
        self, Token,
        ast::{BinOp, BinOpKind, CallArg, Expr, Macro, Stmt},
    },
    tests,
};
use serde_json::Value;

use super::{environment::CHAINABLE, expected::Expected, is_literal, lone_expression};
use crate::{Schema, json, text::nearest};

/// Parsing takes stack in proportion to the length of a tag, and to the number of `elif`s.
const MAX_TOKENS_IN_A_TAG: usize = 600;

/// What a template may refer to.
#[derive(Clone, Copy)]
pub(crate) struct Visible<'a> {
    /// The name of each variable, with its schema if it has one.
    pub variables: &'a [(&'a str, Option<&'a Schema>)],
    /// The steps that have finished when the template runs.
    pub earlier_steps: &'a BTreeSet<String>,
    /// Every step, with the schema of its output.
    pub all_steps: &'a BTreeMap<String, Schema>,
}

impl<'a> Visible<'a> {
    pub fn without_steps(variables: &'a [(&'a str, Option<&'a Schema>)]) -> Self {
        Self { variables, earlier_steps: const { &BTreeSet::new() }, all_steps: const { &BTreeMap::new() } }
    }
}

pub(crate) fn check_template(source: &str, visible: &Visible) -> Result<(), String> {
    check_length(source, false)?;
    let template = CHAINABLE.template_from_str(source).map_err(syntax)?;
    let tree = machinery::parse(source, "<string>", Default::default()).map_err(syntax)?;
    Checker { visible, locals: BTreeMap::new() }.statement(&tree)?;
    check_names(template.undeclared_variables(false), visible)
}

pub(crate) fn check_expression(source: &str, visible: &Visible) -> Result<(), String> {
    check_length(source, true)?;
    let expression = CHAINABLE.compile_expression(source).map_err(syntax)?;
    Checker { visible, locals: BTreeMap::new() }
        .expression(&machinery::parse_expr(source).map_err(syntax)?)?;
    check_names(expression.undeclared_variables(false), visible)
}

pub(crate) fn check_config(config: &Value, visible: &Visible) -> Result<(), String> {
    match config {
        Value::String(text) if !is_literal(text) => match lone_expression(text) {
            Some(expression) => check_expression(expression, visible),
            None => check_template(text, visible),
        },
        _ => json::children(config).try_for_each(|child| check_config(child, visible)),
    }
}

fn syntax(error: Error) -> String {
    error.to_string()
}

pub(super) fn check_length(source: &str, is_expression: bool) -> Result<(), String> {
    let mut in_tag = 0;
    let mut branches = 0;
    let tokens = machinery::tokenize(source, is_expression, Default::default());
    for (token, span) in tokens.map_while(Result::ok) {
        in_tag = if matches!(token, Token::VariableEnd | Token::BlockEnd) { 0 } else { in_tag + 1 };
        branches += usize::from(matches!(token, Token::Ident("elif")));
        if in_tag.max(branches) > MAX_TOKENS_IN_A_TAG {
            let what =
                if in_tag > branches { "words and signs in one tag; split it with `set`" } else { "`elif`s" };
            let line = span.start_line;
            return Err(format!("line {line} is past the limit of {MAX_TOKENS_IN_A_TAG} {what}"));
        }
    }
    Ok(())
}

fn check_names(used: HashSet<String>, visible: &Visible) -> Result<(), String> {
    let is_defined = |name: &str| {
        visible.variables.iter().any(|(variable, _)| *variable == name)
            || CHAINABLE.globals().any(|(global, _)| global == name)
    };
    let undefined = used.iter().filter(|name| !is_defined(name)).min();
    undefined.map_or(Ok(()), |name| Err(format!("`{name}` is not defined")))
}

/// Walks a template, and tracks the schema of each expression.
#[derive(Clone)]
struct Checker<'a> {
    visible: &'a Visible<'a>,
    /// The variables that the template has defined so far.
    locals: BTreeMap<String, Expected<'a>>,
}

impl<'a> Checker<'a> {
    fn statements(&mut self, statements: &[Stmt]) -> Result<(), String> {
        statements.iter().try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &Stmt) -> Result<(), String> {
        match statement {
            Stmt::Template(template) => self.statements(&template.children),
            Stmt::Block(block) => self.statements(&block.body),
            Stmt::AutoEscape(block) => self.statements(&block.body),
            Stmt::EmitExpr(emit) => self.all([&emit.expr]),
            Stmt::IfCond(branch) => {
                self.all([&branch.expr])?;
                self.statements(&branch.true_body).and_then(|()| self.statements(&branch.false_body))
            }
            Stmt::ForLoop(repeat) => {
                let item = self.expression(&repeat.iter)?.item();
                let mut inner = self.clone();
                inner.bind(&repeat.target, if repeat.recursive { Expected::UNKNOWN } else { item });
                inner.all(&repeat.filter_expr)?;
                inner.statements(&repeat.body).and_then(|()| self.statements(&repeat.else_body))
            }
            Stmt::WithBlock(block) => {
                let mut inner = self.clone();
                for (target, value) in &block.assignments {
                    inner.bind(target, inner.expression(value)?);
                }
                inner.statements(&block.body)
            }
            Stmt::Set(set) => self.expression(&set.expr).map(|expected| self.bind(&set.target, expected)),
            Stmt::SetBlock(block) => {
                self.all(&block.filter)?;
                self.statements(&block.body).map(|()| self.bind(&block.target, Expected::UNKNOWN))
            }
            Stmt::FilterBlock(block) => self.all([&block.filter]).and_then(|()| self.statements(&block.body)),
            Stmt::Macro(definition) => self.definition(definition),
            Stmt::CallBlock(block) => {
                self.arguments(&block.call.args).and_then(|()| self.definition(&block.macro_decl))
            }
            Stmt::Do(statement) => self.arguments(&statement.call.args),
            Stmt::Import(_) | Stmt::FromImport(_) | Stmt::Extends(_) | Stmt::Include(_) => {
                Err("a template cannot include, import or extend another".into())
            }
            _ => Ok(()),
        }
    }

    fn definition(&self, definition: &Macro) -> Result<(), String> {
        let mut inner = self.clone();
        definition.args.iter().for_each(|parameter| inner.bind(parameter, Expected::UNKNOWN));
        inner.all(&definition.defaults).and_then(|()| inner.statements(&definition.body))
    }

    /// A variable that is assigned twice may have either value, since one assignment may be in a branch.
    fn bind(&mut self, target: &Expr, expected: Expected<'a>) {
        match target {
            Expr::Var(variable) => {
                let known = self.locals.entry(variable.id.into());
                known.and_modify(|known| *known = Expected::UNKNOWN).or_insert(expected);
            }
            Expr::List(list) => list.items.iter().for_each(|part| self.bind(part, Expected::UNKNOWN)),
            Expr::Tuple(tuple) => tuple.items.iter().for_each(|part| self.bind(part, Expected::UNKNOWN)),
            _ => {}
        }
    }

    fn all<'e>(&self, expressions: impl IntoIterator<Item = &'e Expr<'e>>) -> Result<(), String> {
        expressions.into_iter().try_for_each(|expression| self.expression(expression).map(drop))
    }

    fn arguments(&self, arguments: &[CallArg]) -> Result<(), String> {
        self.all(arguments.iter().map(|argument| match argument {
            CallArg::Pos(value)
            | CallArg::Kwarg(_, value)
            | CallArg::PosSplat(value)
            | CallArg::KwargSplat(value) => value,
        }))
    }

    fn expression(&self, expression: &Expr) -> Result<Expected<'a>, String> {
        let checked = match expression {
            Expr::Var(variable) => return Ok(self.variable(variable.id)),
            Expr::GetAttr(get) => return self.field(&get.expr, get.name),
            Expr::GetItem(get) => {
                if let Some(name) = get.subscript_expr.as_const().as_ref().and_then(|key| key.as_str()) {
                    return self.field(&get.expr, name);
                }
                self.all([&get.subscript_expr])?;
                return Ok(self.expression(&get.expr)?.item());
            }
            Expr::Slice(slice) => {
                self.all([&slice.start, &slice.stop, &slice.step].into_iter().flatten())?;
                return self.expression(&slice.expr);
            }
            Expr::Filter(filter) => {
                let value =
                    filter.expr.as_ref().map_or(Ok(Expected::UNKNOWN), |value| self.expression(value))?;
                self.arguments(&filter.args)?;
                return filtered(value, filter.name, &filter.args);
            }
            Expr::Test(test) if !tests::is_test(&CHAINABLE.empty_state(), test.name) => {
                Err(format!("there is no test `{}`", test.name))
            }
            Expr::Test(test) => self.all([&test.expr]).and_then(|()| self.arguments(&test.args)),
            Expr::Call(call) => self.all([&call.expr]).and_then(|()| self.arguments(&call.args)),
            // These nest one level for each token, so they avoid the stack frames of `all`.
            Expr::UnaryOp(operation) => self.expression(&operation.expr).map(drop),
            Expr::BinOp(operation) => self.operation(operation),
            Expr::Compare(chain) => {
                self.all([&chain.expr].into_iter().chain(chain.ops.iter().map(|link| &link.expr)))
            }
            Expr::IfExpr(choice) => {
                self.all([&choice.test_expr, &choice.true_expr].into_iter().chain(&choice.false_expr))
            }
            Expr::List(list) => self.all(&list.items),
            Expr::Tuple(tuple) => self.all(&tuple.items),
            Expr::Map(map) => self.all(map.keys.iter().chain(&map.values)),
            Expr::Const(_) => Ok(()),
        };
        checked.map(|()| Expected::UNKNOWN)
    }

    fn operation(&self, BinOp { op, left, right }: &BinOp) -> Result<(), String> {
        if let (BinOpKind::Sub, Expr::GetAttr(get)) = (op, left) {
            self.check_minus_in_step(&get.expr, get.name)?;
        }
        use BinOpKind::{Eq, Gt, Gte, Lt, Lte, Ne};
        for (side, other) in [(left, right), (right, left)] {
            let expected = self.expression(side)?;
            if let (Eq | Ne | Lt | Lte | Gt | Gte, Expr::Const(literal)) = (op, other) {
                expected.check_comparable(&describe(side), &literal.value)?;
            }
        }
        Ok(())
    }

    fn variable(&self, name: &str) -> Expected<'a> {
        let given = self.visible.variables.iter().find(|(variable, _)| *variable == name);
        self.locals.get(name).cloned().unwrap_or_else(|| Expected::of(given.and_then(|(_, schema)| *schema)))
    }

    fn is_steps(&self, expression: &Expr) -> bool {
        matches!(expression, Expr::Var(variable) if variable.id == "steps")
            && !self.locals.contains_key("steps")
    }

    fn field(&self, parent: &Expr, name: &str) -> Result<Expected<'a>, String> {
        if !self.is_steps(parent) {
            return self.expression(parent)?.field(&describe(parent), name);
        }
        let Visible { earlier_steps, all_steps, .. } = self.visible;
        match (all_steps.get(name), nearest(name, earlier_steps.iter().map(String::as_str)).first()) {
            (Some(schema), _) if earlier_steps.contains(name) => Ok(Expected::of(Some(schema))),
            (Some(_), _) => Err(format!("the step `{name}` has not run by then")),
            (None, Some(near)) => Err(format!("no step is named `{name}`; the nearest is `{near}`")),
            (None, None) => Err(format!("no step is named `{name}`")),
        }
    }

    fn check_minus_in_step(&self, parent: &Expr, start: &str) -> Result<(), String> {
        let (steps, prefix) = (self.visible.all_steps, format!("{start}-"));
        match steps.keys().find(|name| name.starts_with(&prefix)) {
            Some(name) if self.is_steps(parent) && !steps.contains_key(start) => {
                Err(format!("`-` is a minus sign in `steps.{name}`; write `steps[\"{name}\"]`"))
            }
            _ => Ok(()),
        }
    }
}

/// Checks a filter, and gives what is known of its result. MiniJinja looks a filter up only when it runs, which may be
/// after a payment.
fn filtered<'a>(value: Expected<'a>, filter: &str, arguments: &[CallArg]) -> Result<Expected<'a>, String> {
    if !tests::is_filter(&CHAINABLE.empty_state(), filter) {
        return Err(format!("there is no filter `{filter}`"));
    }
    let takes_a_path_first = ["selectattr", "rejectattr", "groupby", "sum"].contains(&filter);
    let attribute = arguments.iter().enumerate().find_map(|(index, argument)| match argument {
        CallArg::Kwarg("attribute", path) => path.as_const(),
        CallArg::Pos(path) if index == 0 && takes_a_path_first => path.as_const(),
        _ => None,
    });
    for path in attribute.iter().filter_map(|paths| paths.as_str()).flat_map(|paths| paths.split(',')) {
        path.trim().split('.').try_fold(value.item(), |expected, key| match key.parse::<usize>() {
            Ok(_) => Ok(expected.item()),
            Err(_) => expected.field("an item", key),
        })?;
    }
    Ok(match filter {
        "first" | "last" | "min" | "max" => value.item(),
        "sort" | "reverse" | "unique" | "select" | "reject" | "selectattr" | "rejectattr" => value,
        _ => Expected::UNKNOWN,
    })
}

/// The path that an expression reads, for a message.
fn describe(expression: &Expr) -> String {
    match expression {
        Expr::Var(variable) => variable.id.into(),
        Expr::GetAttr(get) => format!("{}.{}", describe(&get.expr), get.name),
        Expr::GetItem(get) => {
            let key = get.subscript_expr.as_const().map_or("…".into(), |key| format!("{key:?}"));
            format!("{}[{key}]", describe(&get.expr))
        }
        _ => "…".into(),
    }
}
