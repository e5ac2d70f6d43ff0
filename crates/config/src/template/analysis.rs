//! Finds what a template reads from its scope, by walking its syntax tree.
//!
//! minijinja's own `undeclared_variables` overlooks slices, the arguments of block filters and `{% set x = x %}`, and
//! cannot tell `sources["a"]` from all of `sources`. The walk here follows the scoping rules of minijinja's VM.

use std::collections::{BTreeMap, BTreeSet};

use minijinja::machinery::{
    CodeGenerator, Instruction,
    ast::{Call, CallArg, Expr, ForLoop, IfCond, Macro, Stmt},
};

use super::tree;
use crate::dependencies::{Dependencies, Input};

/// A variable that only the scope can supply, with the member that is taken from it, as in `process.pid`.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    pub variable: String,
    pub member: Option<String>,
    /// Within the template, counted from one.
    pub line: usize,
}

#[derive(Debug, Default)]
pub struct Analysis {
    pub dependencies: Dependencies,
    pub references: Vec<Reference>,
}

pub fn analyze(template: &Stmt<'_>) -> Analysis {
    let mut walker = Walker::default();
    walker.statement(template);
    Analysis {
        dependencies: walker.dependencies(),
        references: walker.references(),
    }
}

/// Whether the template has assigned a variable by the time that it reads it.
#[derive(Clone, Copy, PartialEq)]
enum Assigned {
    Never,
    /// On some paths only, so that the scope's variable of that name may show through.
    Maybe,
    Always,
}

/// What is done with a variable.
enum Access<'source> {
    Member(String),
    Whole,
    /// It gets this second name, as in `{% set s = sources %}`.
    Alias(&'source str),
}

struct Read<'source> {
    access: Access<'source>,
    assigned: Assigned,
    in_macro: bool,
    line: usize,
}

type Locals<'source> = BTreeMap<&'source str, Assigned>;

#[derive(Default)]
struct Walker<'source> {
    /// The template's own variables at the point that the walk has reached.
    locals: Locals<'source>,
    /// Every name that is assigned anywhere.
    assigned_names: BTreeSet<&'source str>,
    in_macro: bool,
    reads: BTreeMap<&'source str, Vec<Read<'source>>>,
    /// `debug()` prints the variables that the template has assigned or that a macro has captured.
    prints_variables: bool,
}

impl<'source> Walker<'source> {
    fn dependencies(&self) -> Dependencies {
        let mut inputs = Vec::new();
        for variable in Dependencies::VARIABLES {
            for access in self.accesses_to(variable) {
                let member = match access {
                    _ if self.prints_variables => None,
                    Access::Member(member) => Some(member.as_str().into()),
                    Access::Whole => None,
                    Access::Alias(_) => continue,
                };
                inputs.push(Input { variable, member });
            }
        }
        Dependencies::new(inputs)
    }

    /// All that may be done with a variable of the scope, under its own name or an alias.
    fn accesses_to(&self, variable: &str) -> Vec<&Access<'source>> {
        let mut pending: Vec<_> = self
            .reads_of(variable)
            .filter(|read| read.assigned != Assigned::Always)
            .collect();
        let mut aliases = BTreeSet::new();
        let mut accesses = Vec::new();
        while let Some(read) = pending.pop() {
            if let Access::Alias(alias) = read.access
                && aliases.insert(alias)
            {
                pending.extend(self.reads_of(alias));
            }
            accesses.push(&read.access);
        }
        accesses
    }

    fn reads_of(&self, variable: &str) -> impl Iterator<Item = &Read<'source>> {
        self.reads.get(variable).into_iter().flatten()
    }

    fn references(&self) -> Vec<Reference> {
        let mut references = Vec::new();
        for (variable, reads) in &self.reads {
            for read in reads {
                // A macro also sees what is assigned between its definition and its call.
                let may_be_assigned_later = read.in_macro && self.assigned_names.contains(variable);
                if read.assigned != Assigned::Never || may_be_assigned_later {
                    continue;
                }
                let member = match &read.access {
                    Access::Member(member) => Some(member.clone()),
                    Access::Whole | Access::Alias(_) => None,
                };
                references.push(Reference {
                    variable: (*variable).to_owned(),
                    member,
                    line: read.line,
                });
            }
        }
        references.sort_by_key(|reference| reference.line);
        references
    }

    fn statements(&mut self, statements: &[Stmt<'source>]) {
        for statement in statements {
            self.statement(statement);
        }
    }

    fn statement(&mut self, statement: &Stmt<'source>) {
        match statement {
            Stmt::Template(template) => self.statements(&template.children),
            Stmt::EmitRaw(_) => {}
            Stmt::EmitExpr(emit) => self.expression(&emit.expr),
            Stmt::ForLoop(for_loop) => self.for_loop(for_loop),
            Stmt::IfCond(condition) => self.condition(condition),
            Stmt::WithBlock(with) => {
                let outer = self.locals.clone();
                for (target, value) in &with.assignments {
                    self.assignment(target, value);
                }
                self.statements(&with.body);
                self.locals = outer;
            }
            Stmt::Set(set) => self.assignment(&set.target, &set.expr),
            Stmt::SetBlock(set) => {
                self.statements(&set.body);
                self.expressions(&set.filter);
                self.assign(&set.target);
            }
            Stmt::AutoEscape(block) => {
                self.expression(&block.enabled);
                self.statements(&block.body);
            }
            Stmt::FilterBlock(block) => {
                self.statements(&block.body);
                self.expression(&block.filter);
            }
            Stmt::Macro(definition) => {
                self.macro_body(definition, &captured_variables(statement));
                self.assign_name(definition.name);
            }
            Stmt::CallBlock(block) => {
                self.call(&block.call);
                self.macro_body(&block.macro_decl, &captured_variables(statement));
            }
            Stmt::Do(block) => self.call(&block.call),
        }
    }

    fn for_loop(&mut self, for_loop: &ForLoop<'source>) {
        self.expression(&for_loop.iter);
        let outer = self.locals.clone();
        self.assign(&for_loop.target);
        self.expressions(&for_loop.filter_expr);
        self.assign_name("loop");
        self.statements(&for_loop.body);
        self.locals = outer;
        // Unlike the body, `else` has no scope of its own.
        self.branches(&for_loop.else_body, &[]);
    }

    fn condition(&mut self, condition: &IfCond<'source>) {
        self.expression(&condition.expr);
        self.branches(&condition.true_body, &condition.false_body);
    }

    /// Walks two bodies of which one runs. What they assign outlives them.
    fn branches(&mut self, first: &[Stmt<'source>], second: &[Stmt<'source>]) {
        let before = self.locals.clone();
        self.statements(first);
        let after_first = std::mem::replace(&mut self.locals, before);
        self.statements(second);
        for (name, assigned) in &mut self.locals {
            if after_first.get(name) != Some(assigned) {
                *assigned = Assigned::Maybe;
            }
        }
        for name in after_first.into_keys() {
            self.locals.entry(name).or_insert(Assigned::Maybe);
        }
    }

    fn macro_body(&mut self, definition: &Macro<'source>, captured: &BTreeSet<&str>) {
        let outer = self.locals.clone();
        let was_in_macro = std::mem::replace(&mut self.in_macro, true);
        for (name, assigned) in &mut self.locals {
            if !captured.contains(name) {
                *assigned = Assigned::Maybe;
            }
        }
        self.assign_name("caller");
        // The VM binds the last argument first, each after its default.
        let mut defaults = definition.defaults.iter().rev();
        for argument in definition.args.iter().rev() {
            self.expressions(defaults.next());
            self.assign(argument);
        }
        self.statements(&definition.body);
        self.locals = outer;
        self.in_macro = was_in_macro;
    }

    fn assignment(&mut self, target: &Expr<'source>, value: &Expr<'source>) {
        match target {
            Expr::Var(alias) => self.access(value, Access::Alias(alias.id)),
            _ => self.expression(value),
        }
        self.assign(target);
    }

    fn assign(&mut self, target: &Expr<'source>) {
        match target {
            Expr::Var(variable) => self.assign_name(variable.id),
            Expr::List(list) => {
                for item in &list.items {
                    self.assign(item);
                }
            }
            // `{% set ns.x = 1 %}` reads `ns`.
            _ => self.expression(target),
        }
    }

    fn assign_name(&mut self, name: &'source str) {
        self.locals.insert(name, Assigned::Always);
        self.assigned_names.insert(name);
    }

    fn expressions<'tree>(&mut self, expressions: impl IntoIterator<Item = &'tree Expr<'source>>)
    where
        'source: 'tree,
    {
        for expression in expressions {
            self.expression(expression);
        }
    }

    fn expression(&mut self, expression: &Expr<'source>) {
        match expression {
            Expr::Var(_) => self.access(expression, Access::Whole),
            Expr::GetAttr(get) => self.access(&get.expr, Access::Member(get.name.to_owned())),
            Expr::GetItem(get) => {
                let access = match constant_text(&get.subscript_expr) {
                    Some(member) => Access::Member(member),
                    None => Access::Whole,
                };
                self.access(&get.expr, access);
                self.expression(&get.subscript_expr);
            }
            Expr::Call(call) => self.call(call),
            _ => self.expressions(tree::operands(expression)),
        }
    }

    fn call(&mut self, call: &Call<'source>) {
        // With an argument, `debug` prints nothing else.
        let is_debug_of_value = matches!(&call.expr, Expr::Var(function) if function.id == "debug")
            && matches!(call.args.first(), Some(CallArg::Pos(_)));
        if !is_debug_of_value {
            self.expression(&call.expr);
        }
        self.expressions(call.args.iter().map(tree::argument_value));
    }

    /// Records the access if `operand` is a variable. Any other operand is walked, and counts as used whole.
    fn access(&mut self, operand: &Expr<'source>, access: Access<'source>) {
        let Expr::Var(variable) = operand else {
            return self.expression(operand);
        };
        let assigned = *self.locals.get(variable.id).unwrap_or(&Assigned::Never);
        if variable.id == "debug" && assigned != Assigned::Always {
            self.prints_variables = true;
        }
        self.reads.entry(variable.id).or_default().push(Read {
            access,
            assigned,
            in_macro: self.in_macro,
            line: variable.span().start_line.into(),
        });
    }
}

fn constant_text(expression: &Expr<'_>) -> Option<String> {
    Some(expression.as_const()?.as_str()?.to_owned())
}

/// The outer variables that a macro or a call block captures. It looks any other name up in the scope.
fn captured_variables<'source>(definition: &Stmt<'source>) -> BTreeSet<&'source str> {
    let mut generator = CodeGenerator::new("", "");
    generator.compile_stmt(definition);
    let (instructions, _) = generator.finish();
    let mut captured = BTreeSet::new();
    for instruction in (0..).map_while(|index| instructions.get(index)) {
        match instruction {
            // What came before the end of the body was captured by an inner macro.
            Instruction::Return => captured.clear(),
            Instruction::Enclose(name) => {
                captured.insert(*name);
            }
            _ => {}
        }
    }
    captured
}
