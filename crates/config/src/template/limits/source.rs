//! Refuses a template that would exhaust the stack or the memory while it is compiled.

use minijinja::{
    Error,
    machinery::{
        self, Token,
        ast::{BinOpKind, Expr, Stmt},
    },
    syntax::SyntaxConfig,
};

use super::{
    limit::{Limit, MAX_CHAIN_TOKENS, MAX_TEXT_BYTES},
    meter::ITEM_BYTES,
    size::Measurement,
};
use crate::template::tree;

/// The parser limits the nesting of brackets and blocks, but not the length of a chain, which nests just as deep.
pub fn check_chains(source: &str, syntax: SyntaxConfig) -> Result<(), Error> {
    let mut expression = Chain::default();
    let mut conditions = Chain::default();
    let mut starts_tag = false;
    for token in machinery::tokenize(source, false, syntax) {
        // The parser will say what is wrong.
        let Ok((token, _)) = token else { break };
        match token {
            Token::VariableStart | Token::BlockStart => expression = Chain::default(),
            Token::Ident("if") if starts_tag => conditions.open(),
            Token::Ident("elif") if starts_tag => conditions.lengthen(),
            Token::Ident("endif") if starts_tag => conditions.discard(),
            Token::BracketOpen | Token::ParenOpen | Token::BraceOpen => expression.open(),
            Token::BracketClose | Token::ParenClose | Token::BraceClose => expression.close(),
            Token::Comma => expression.next_item(),
            _ => expression.lengthen(),
        }
        starts_tag = matches!(token, Token::BlockStart);
        if expression.length + conditions.length > MAX_CHAIN_TOKENS {
            return Err(Limit::Chain.into());
        }
    }
    Ok(())
}

/// An upper bound on how deep the syntax tree is at the token that has been reached.
#[derive(Default)]
struct Chain {
    length: usize,
    groups: Vec<Group>,
}

/// An open bracket or `if`.
struct Group {
    start: usize,
    /// The length that the longest item so far has reached.
    longest: usize,
}

impl Chain {
    fn lengthen(&mut self) {
        self.length += 1;
    }

    fn open(&mut self) {
        self.lengthen();
        self.groups.push(Group {
            start: self.length,
            longest: self.length,
        });
    }

    /// The items of a list lie side by side, so only the longest counts.
    fn next_item(&mut self) {
        if let Some(group) = self.groups.last_mut() {
            group.longest = group.longest.max(self.length);
            self.length = group.start;
        }
    }

    /// What follows a bracket may chain on from it.
    fn close(&mut self) {
        if let Some(group) = self.groups.pop() {
            self.length = self.length.max(group.longest);
        }
    }

    /// What follows an `endif` starts afresh.
    fn discard(&mut self) {
        if let Some(group) = self.groups.pop() {
            self.length = group.start - 1;
        }
    }
}

/// The compiler works out `[0] * 99999999 ~ ""` by itself, where no guard runs.
pub fn check_constants(template: &Stmt<'_>) -> Result<(), Error> {
    let mut bytes = 0;
    // Inner expressions come first, so that each is worked out only from parts that have passed.
    for expression in tree::all_expressions(template).into_iter().rev() {
        let is_product =
            matches!(expression, Expr::BinOp(operation) if matches!(operation.op, BinOpKind::Mul));
        if !is_product {
            continue;
        }
        let Some(list) = expression.as_const() else {
            continue;
        };
        if list.len().unwrap_or(0) * ITEM_BYTES > MAX_TEXT_BYTES {
            return Err(Limit::Memory.into());
        }
        let size = Measurement::default().visit(&list, 0)?;
        bytes += size.items * ITEM_BYTES + size.text_bytes;
        if bytes > MAX_TEXT_BYTES {
            return Err(Limit::Memory.into());
        }
    }
    Ok(())
}
