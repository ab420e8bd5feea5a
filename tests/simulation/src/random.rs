//! The only source of randomness in a history.

use std::ops::RangeInclusive;

pub struct Random(fastrand::Rng);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn within(&mut self, range: RangeInclusive<u32>) -> u32 {
        self.0.u32(range)
    }

    /// True `per_mille` times in a thousand.
    pub fn chance(&mut self, per_mille: u32) -> bool {
        per_mille > 0 && self.0.u32(..1000) < per_mille
    }

    pub fn one_of<T, const N: usize>(&mut self, items: [T; N]) -> T {
        self.pick(items).expect("there is an item")
    }

    pub fn pick<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let mut items: Vec<T> = items.into_iter().collect();
        let last = u32::try_from(items.len().checked_sub(1)?).unwrap();
        Some(items.swap_remove(self.within(0..=last) as usize))
    }

    /// One of `choices`, as often as its weight says. None, if no weight is above zero.
    pub fn weighted<T, const N: usize>(&mut self, choices: [(u32, T); N]) -> Option<T> {
        let total: u32 = choices.iter().map(|(weight, _)| weight).sum();
        let mut ticket = self.within(0..=total.checked_sub(1)?);
        choices.into_iter().find_map(|(weight, choice)| {
            let Some(rest) = ticket.checked_sub(weight) else { return Some(choice) };
            ticket = rest;
            None
        })
    }
}
