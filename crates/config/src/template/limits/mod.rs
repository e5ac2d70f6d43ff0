//! Bounds the time, the memory and the stack that a template can take.
//!
//! minijinja's fuel bounds the steps of its VM. It does not bound the work of one step, the memory that is held at
//! once, or how deep values nest, and nothing can be done about those once a step has begun. So each step that can
//! be costly is checked first:
//!
//! - [`source`] checks the text for what would go wrong while it is compiled;
//! - [`instrument`] puts calls to guards around the compiled instructions;
//! - [`guards`] and [`filter_guard`] are those guards, and [`cost`] is what they foresee with;
//! - [`meter`] adds up what one rendering holds, and [`size`] measures a value.
//!
//! None of these reads a clock, so a template passes or fails alike in every pod.

pub mod cost;
mod filter_guard;
pub mod guards;
pub mod instrument;
pub mod limit;
pub mod meter;
mod size;
pub mod source;
#[cfg(test)]
mod tests;
