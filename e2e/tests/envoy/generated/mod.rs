//! Seeded property tests. `SEED=7 make test TEST=generated` tries other inputs than the usual ones.

mod accepted;
mod explained;
mod ingresses;
mod precedence;
mod regexes;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

#[derive(Clone)]
struct Dice(TestRng);

impl Dice {
    fn seeded() -> Self {
        let seed: u64 = std::env::var("SEED").map_or(1, |seed| seed.parse().expect("SEED is a number"));
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)))
    }

    fn below(&mut self, bound: usize) -> usize {
        self.0.next_u32() as usize % bound
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// Each choice with these odds, in order.
    fn some<T: Clone>(&mut self, odds: usize, choices: &[T]) -> Vec<T> {
        choices.iter().filter(|_| self.one_in(odds)).cloned().collect()
    }

    /// From 1 to `most` things.
    fn several<T>(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..=self.below(most)).map(|_| make(self)).collect()
    }
}
