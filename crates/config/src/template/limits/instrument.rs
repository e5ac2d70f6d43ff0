//! Puts calls to the guards around each instruction that can be costly.

use minijinja::{
    Value,
    machinery::{Instruction, Instructions},
};

use super::guards::{
    AFTER_CAPTURE, AFTER_LITERAL, AFTER_OPERATOR, AFTER_SUBSET, ASSIGN, BEFORE_ADD, BEFORE_CAPTURE,
    BEFORE_CHANGED, BEFORE_COMPARE, BEFORE_CONCAT, BEFORE_CYCLE, BEFORE_IN, BEFORE_INDEX,
    BEFORE_ITERATE, BEFORE_MULTIPLY, BEFORE_SCAN, BEFORE_SLICE, BEFORE_TEXT, FILTER,
};

/// The slot in which the VM keeps a filter that it has looked up. After this pass there is only one filter.
const FILTER_SLOT: u8 = 0;
/// The flags of the loop that picks the items for `for … in … if …`.
const FILTERING_LOOP: u8 = 0;

type Sequence<'source> = Vec<Instruction<'source>>;

pub fn add_guards<'source>(original: &Instructions<'source>) -> Instructions<'source> {
    let mut guarded = Instructions::new(original.name(), original.source());
    // Where each original instruction now starts, and then where they end.
    let mut positions = Vec::new();
    let mut length = 0;
    for index in 0.. {
        positions.push(length);
        let Some(instruction) = original.get(index) else {
            break;
        };
        let line = original.get_line(index).unwrap_or(0) as u16;
        for instruction in guard(instruction.clone()) {
            length = guarded.add_with_line(instruction, line) + 1;
        }
    }
    for index in 0..length {
        if let Some(target) = guarded.get_mut(index).and_then(jump_target) {
            *target = positions[*target as usize];
        }
    }
    guarded
}

fn jump_target<'a>(instruction: &'a mut Instruction<'_>) -> Option<&'a mut u32> {
    match instruction {
        Instruction::Iterate(target)
        | Instruction::Jump(target)
        | Instruction::JumpIfFalse(target)
        | Instruction::JumpIfFalseOrPop(target)
        | Instruction::JumpIfTrueOrPop(target)
        | Instruction::BuildMacro(_, target, _) => Some(target),
        _ => None,
    }
}

/// What runs in place of the instruction.
fn guard(instruction: Instruction<'_>) -> Sequence<'_> {
    use Instruction::*;
    let (before, after) = match instruction {
        Add => (inspect(BEFORE_ADD, 2), Some(AFTER_OPERATOR)),
        Mul => (inspect(BEFORE_MULTIPLY, 2), Some(AFTER_OPERATOR)),
        StringConcat => (inspect(BEFORE_CONCAT, 2), Some(AFTER_OPERATOR)),
        Eq | Ne | Gt | Gte | Lt | Lte => (inspect(BEFORE_COMPARE, 2), None),
        In => (inspect(BEFORE_IN, 2), None),
        // A link of `a < b in c` may be either, and minijinja does not export the type that tells.
        CompareAndPreserve(_) => (
            [inspect(BEFORE_COMPARE, 2), inspect(BEFORE_IN, 2)].concat(),
            None,
        ),
        PerformTest("lower" | "upper", Some(1), _) => (inspect(BEFORE_SCAN, 1), None),
        PerformTest(name, Some(2), _) if name != "in" => (inspect(BEFORE_COMPARE, 2), None),
        GetItem => (inspect(BEFORE_INDEX, 2), None),
        Slice => (inspect(BEFORE_SLICE, 4), Some(AFTER_SUBSET)),
        PushLoop(FILTERING_LOOP) => (inspect(BEFORE_ITERATE, 1), None),
        BuildList(None) => (Vec::new(), Some(AFTER_SUBSET)),
        BuildList(Some(_)) | BuildTuple(_) | BuildMap(_) => (Vec::new(), Some(AFTER_LITERAL)),
        UnpackLists(count) => (inspect(BEFORE_ITERATE, count), None),
        BeginCapture(_) => (notify(BEFORE_CAPTURE, None), None),
        EndCapture => (Vec::new(), Some(AFTER_CAPTURE)),
        CallMethod(name, count) => (before_method(name, count), Some(AFTER_CAPTURE)),
        CallFunction(..) | CallObject(_) => (notify(BEFORE_CAPTURE, None), Some(AFTER_CAPTURE)),
        EmitRaw(text) => (notify(BEFORE_TEXT, Some(text.len().into())), None),
        SetAttr(name) => {
            return vec![
                LoadConst(name.into()),
                CallFunction(ASSIGN, Some(3)),
                DiscardTop,
            ];
        }
        ApplyFilter(name, count, _) => return apply_guarded_filter(name, count),
        _ => return vec![instruction],
    };
    let mut sequence = before;
    sequence.push(instruction);
    sequence.extend(after.map(|guard| CallFunction(guard, Some(1))));
    sequence
}

/// `count` takes in the object. Without it, as after `*arguments`, the number is on top of the stack.
fn before_method(name: &str, count: Option<u16>) -> Sequence<'static> {
    let check = match (name, count) {
        ("changed", Some(count)) => inspect(BEFORE_CHANGED, count.into()),
        ("cycle", Some(count)) => notify(BEFORE_CYCLE, Some(count.into())),
        ("cycle", None) => inspect(BEFORE_CYCLE, 1),
        _ => Vec::new(),
    };
    [check, notify(BEFORE_CAPTURE, None)].concat()
}

/// Shows the top `count` values of the stack to a guard, and puts them back.
fn inspect(guard: &str, count: usize) -> Sequence<'_> {
    vec![
        Instruction::CallFunction(guard, Some(count as u16)),
        Instruction::UnpackList(count),
    ]
}

/// Calls a guard that takes nothing from the stack.
fn notify(guard: &str, argument: Option<Value>) -> Sequence<'_> {
    let mut sequence: Sequence<'_> = argument.into_iter().map(Instruction::LoadConst).collect();
    sequence.push(Instruction::CallFunction(
        guard,
        Some(sequence.len() as u16),
    ));
    sequence.push(Instruction::DiscardTop);
    sequence
}

/// Adds the filter's name to its arguments, and applies the guard in its place.
fn apply_guarded_filter(name: &str, count: Option<u16>) -> Sequence<'_> {
    use Instruction::*;
    let mut sequence = vec![LoadConst(
        name.split_whitespace().collect::<String>().into(),
    )];
    if count.is_none() {
        // After `*arguments`, their number is on top of the stack.
        sequence.extend([Swap, LoadConst(1.into()), Add]);
    }
    sequence.push(ApplyFilter(
        FILTER,
        count.map(|count| count + 1),
        FILTER_SLOT,
    ));
    sequence
}
