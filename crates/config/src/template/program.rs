//! Compiles a template's text, with the guards that hold it to its limits, and runs it.

use std::{collections::BTreeMap, fmt, sync::LazyLock};

use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, Output, State, UndefinedBehavior, Value,
    machinery::{self, CodeGenerator, Instructions},
    syntax::SyntaxConfig,
};
use self_cell::self_cell;

use super::{
    analysis::{Analysis, analyze},
    filters,
    limits::{
        cost::printed_length,
        guards,
        instrument::add_guards,
        limit::{Limit, MAX_RECURSION, MAX_STEPS},
        meter::Meter,
        source::{check_chains, check_constants},
    },
    place::Place,
};

/// What minijinja calls the template.
const NAME: &str = "template";

/// The filters, tests and functions, which all programs share.
static BASE_ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_fuel(Some(MAX_STEPS));
    environment.set_recursion_limit(MAX_RECURSION);
    guards::register(&mut environment);
    filters::register(&mut environment);
    environment
});

self_cell! {
    /// A template's text, and the instructions that borrow from it.
    struct Code {
        owner: String,
        #[covariant]
        dependent: Instructions,
    }
}

pub struct Program {
    code: Code,
    environment: Environment<'static>,
    pub analysis: Analysis,
}

impl fmt::Debug for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.analysis.fmt(formatter)
    }
}

impl Program {
    pub fn compile(source: &str, place: Place) -> Result<Self, Error> {
        let syntax = syntax(place)?;
        check_chains(source, syntax.clone())?;
        let mut analysis = Analysis::default();
        let code = Code::try_new(source.to_owned(), |source| -> Result<_, Error> {
            let tree = machinery::parse(source, NAME, syntax)?;
            check_constants(&tree)?;
            analysis = analyze(&tree);
            let mut generator = CodeGenerator::new(NAME, source);
            generator.compile_stmt(&tree);
            let (instructions, _) = generator.finish();
            Ok(add_guards(&instructions))
        })?;
        analysis
            .references
            .retain(|reference| !is_function(&reference.variable));

        let mut environment = BASE_ENVIRONMENT.clone();
        environment
            .set_formatter(move |output, state, value| write_value(place, output, state, value));
        Ok(Self {
            code,
            environment,
            analysis,
        })
    }

    pub fn run(&self, variables: Value) -> Result<String, Error> {
        self.run_in(&self.environment, variables)
    }

    /// Runs it on no input, since filters and tests are looked up only as they run.
    pub fn trial_run(&self) -> Result<(), Error> {
        let mut environment = self.environment.clone();
        environment.set_undefined_behavior(UndefinedBehavior::Chainable);
        environment.set_formatter(|_, _, _| Ok(()));
        match self.run_in(&environment, Value::UNDEFINED) {
            Err(error) if refuses_config(&error) => Err(error),
            _ => Ok(()),
        }
    }

    fn run_in(
        &self,
        environment: &Environment<'static>,
        variables: Value,
    ) -> Result<String, Error> {
        let mut text = String::new();
        let no_blocks = BTreeMap::new();
        let mut output = machinery::make_string_output(&mut text);
        let instructions = self.code.borrow_dependent();
        machinery::eval(
            environment,
            instructions,
            variables,
            &no_blocks,
            &mut output,
            AutoEscape::None,
        )?;
        Ok(text)
    }
}

/// Whether an error of the trial run says that the template is wrong, and not only that its input is missing.
fn refuses_config(error: &Error) -> bool {
    match Limit::exceeded_by(error) {
        // An input may be what ends the recursion, the range or the output.
        Some(Limit::Recursion | Limit::Range | Limit::Output) => false,
        Some(_) => true,
        None => matches!(
            error.kind(),
            ErrorKind::UnknownFilter | ErrorKind::UnknownTest
        ),
    }
}

fn is_function(name: &str) -> bool {
    BASE_ENVIRONMENT.globals().any(|(global, _)| global == name)
}

pub fn syntax(place: Place) -> Result<SyntaxConfig, Error> {
    let mut syntax = SyntaxConfig::builder();
    syntax.keep_trailing_newline(true);
    if place != Place::File {
        // No comments, so that `${#x}` stays shell.
        syntax.comment_delimiters("\0#", "#\0");
    }
    syntax.build()
}

fn write_value(
    place: Place,
    output: &mut Output<'_>,
    state: &mut State<'_, '_>,
    value: &Value,
) -> Result<(), Error> {
    if value.as_object().is_some() || place.escapes() {
        let length = printed_length(state, value)?;
        // An escaped byte takes up to three.
        Meter::of(state).reserve(length * if place.escapes() { 3 } else { 2 })?;
    }
    let text = place
        .format(value)
        .map_err(|reason| Error::new(ErrorKind::InvalidOperation, reason.to_string()))?;
    Meter::of(state).write(text.len())?;
    Ok(output.write_str(&text)?)
}
