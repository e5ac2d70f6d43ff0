//! The parts of the nodes of minijinja's syntax tree.

use minijinja::machinery::ast::{Call, CallArg, Expr, Stmt};

/// The expressions that lie directly within an expression.
pub fn operands<'tree, 'source>(expression: &'tree Expr<'source>) -> Vec<&'tree Expr<'source>> {
    let mut operands = Vec::new();
    match expression {
        Expr::Const(_) | Expr::Var(_) => {}
        Expr::GetAttr(get) => operands.push(&get.expr),
        Expr::GetItem(get) => operands.extend([&get.expr, &get.subscript_expr]),
        Expr::Slice(slice) => {
            operands.push(&slice.expr);
            operands.extend(
                [&slice.start, &slice.stop, &slice.step]
                    .into_iter()
                    .flatten(),
            );
        }
        Expr::UnaryOp(operation) => operands.push(&operation.expr),
        Expr::BinOp(operation) => operands.extend([&operation.left, &operation.right]),
        Expr::Compare(chain) => {
            operands.push(&chain.expr);
            operands.extend(chain.ops.iter().map(|comparison| &comparison.expr));
        }
        Expr::IfExpr(choice) => {
            operands.extend([&choice.test_expr, &choice.true_expr]);
            operands.extend(&choice.false_expr);
        }
        Expr::Filter(filter) => {
            operands.extend(&filter.expr);
            operands.extend(filter.args.iter().map(argument_value));
        }
        Expr::Test(test) => {
            operands.push(&test.expr);
            operands.extend(test.args.iter().map(argument_value));
        }
        Expr::Call(call) => operands.extend(call_operands(call)),
        Expr::List(list) => operands.extend(&list.items),
        Expr::Tuple(tuple) => operands.extend(&tuple.items),
        Expr::Map(map) => operands.extend(map.keys.iter().chain(&map.values)),
    }
    operands
}

pub fn argument_value<'tree, 'source>(argument: &'tree CallArg<'source>) -> &'tree Expr<'source> {
    match argument {
        CallArg::Pos(value)
        | CallArg::Kwarg(_, value)
        | CallArg::PosSplat(value)
        | CallArg::KwargSplat(value) => value,
    }
}

fn call_operands<'tree, 'source>(
    call: &'tree Call<'source>,
) -> impl Iterator<Item = &'tree Expr<'source>> {
    std::iter::once(&call.expr).chain(call.args.iter().map(argument_value))
}

/// Every expression that a template works out, each before those that lie within it.
pub fn all_expressions<'tree, 'source>(
    template: &'tree Stmt<'source>,
) -> Vec<&'tree Expr<'source>> {
    let mut expressions = Vec::new();
    let mut statements = vec![template];
    while let Some(statement) = statements.pop() {
        match statement {
            Stmt::EmitRaw(_) => {}
            Stmt::Template(template) => statements.extend(&template.children),
            Stmt::EmitExpr(emit) => expressions.push(&emit.expr),
            Stmt::Set(set) => expressions.push(&set.expr),
            Stmt::Do(block) => expressions.extend(call_operands(&block.call)),
            Stmt::ForLoop(for_loop) => {
                expressions.push(&for_loop.iter);
                expressions.extend(&for_loop.filter_expr);
                statements.extend(for_loop.body.iter().chain(&for_loop.else_body));
            }
            Stmt::IfCond(condition) => {
                expressions.push(&condition.expr);
                statements.extend(condition.true_body.iter().chain(&condition.false_body));
            }
            Stmt::WithBlock(with) => {
                expressions.extend(with.assignments.iter().map(|(_, value)| value));
                statements.extend(&with.body);
            }
            Stmt::SetBlock(set) => {
                expressions.extend(&set.filter);
                statements.extend(&set.body);
            }
            Stmt::AutoEscape(block) => {
                expressions.push(&block.enabled);
                statements.extend(&block.body);
            }
            Stmt::FilterBlock(block) => {
                expressions.push(&block.filter);
                statements.extend(&block.body);
            }
            Stmt::Macro(definition) => {
                expressions.extend(&definition.defaults);
                statements.extend(&definition.body);
            }
            Stmt::CallBlock(block) => {
                expressions.extend(call_operands(&block.call));
                expressions.extend(&block.macro_decl.defaults);
                statements.extend(&block.macro_decl.body);
            }
        }
    }
    let mut next = 0;
    while let Some(expression) = expressions.get(next) {
        expressions.extend(operands(expression));
        next += 1;
    }
    expressions
}
