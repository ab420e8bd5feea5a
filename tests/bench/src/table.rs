//! Summing up samples, and printing the table.

use std::time::Instant;

use anyhow::Result;

/// A measurement and its baseline, taken alternately.
pub struct Rounds(pub Vec<[f64; 2]>);

impl Rounds {
    pub fn take(
        count: usize,
        mut measured: impl FnMut() -> Result<f64>,
        mut baseline: impl FnMut() -> Result<f64>,
    ) -> Result<Self> {
        let round = |_| Ok([measured()?, baseline()?]);
        (0..count).map(round).collect::<Result<_>>().map(Self)
    }

    /// Prints the medians, and the median and the range of the rounds' own ratios.
    pub fn print(&self, work: &str, unit: &str) {
        let [measured, baseline] = [0, 1].map(|side| {
            let median = percentile(self.0.iter().map(|pair| pair[side]), 50);
            format!("{} {unit}", rounded(median)).trim_end().to_owned()
        });
        // Two zeros are equal too.
        let ratios = || self.0.iter().map(|&[a, b]| if a == b { 1.0 } else { a / b });
        let [least, median, most] = [0, 50, 100].map(|at| rounded(percentile(ratios(), at)));
        println!("| {work} | {measured} | {baseline} | {median} | {least}–{most} |");
    }
}

pub fn head(baseline: &str) {
    println!("| Work | Downbeat | {baseline} | Figure | Range |\n|---|--:|--:|--:|--:|");
}

/// Prints what was measured once.
pub fn row(work: &str, measured: &str, baseline: &str, figure: f64) {
    println!("| {work} | {measured} | {baseline} | {} | |", rounded(figure));
}

/// With about three significant digits.
pub fn rounded(value: f64) -> String {
    let decimals = if value > 0.0 { (2.0 - value.log10().floor()).max(0.0) } else { 0.0 };
    format!("{value:.*}", decimals as usize)
}

/// The least sample that `percent` of them do not exceed.
pub fn percentile(samples: impl IntoIterator<Item = f64>, percent: usize) -> f64 {
    let mut sorted = Vec::from_iter(samples);
    sorted.sort_by(f64::total_cmp);
    let rank = (sorted.len() * percent).div_ceil(100);
    sorted.get(rank.saturating_sub(1)).copied().unwrap_or(f64::NAN)
}

/// How long `work` takes, in milliseconds.
pub fn timed(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64() * 1000.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_one_of_the_samples() {
        let samples = || (1..=200).rev().map(f64::from);
        assert_eq!(
            [50, 99, 100].map(|percent| percentile(samples(), percent)),
            [100.0, 198.0, 200.0]
        );
    }
}
