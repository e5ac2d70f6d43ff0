//! The decision, in a simulated namespace. `situations` are told by hand, and `random` ones are drawn from seeds.

mod random;
mod situations;
mod world;
