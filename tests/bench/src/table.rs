//! Summing up samples, and printing the table.

use std::time::Instant;

use anyhow::Result;

/// The figure that a row must reach, and the one that it aims for.
#[derive(Clone, Copy)]
pub enum Goal {
    AtLeast(f64, f64),
    AtMost(f64, f64),
}

impl Goal {
    fn judge(self, figure: f64) -> String {
        let (sign, must, aim) = match self {
            Self::AtLeast(must, aim) => ('≥', must, aim),
            Self::AtMost(must, aim) => ('≤', must, aim),
        };
        let meets = |bound| if sign == '≥' { figure >= bound } else { figure <= bound };
        let verdict = match (meets(must), meets(aim)) {
            (true, true) => "aim met",
            (true, false) => "met",
            (false, _) => "**missed**",
        };
        format!("{sign} {must}, aim {aim} | {verdict}")
    }
}

/// A measurement and its baseline, taken alternately.
pub struct Rounds(Vec<[f64; 2]>);

impl Rounds {
    pub fn take(
        count: usize,
        mut measured: impl FnMut() -> Result<f64>,
        mut baseline: impl FnMut() -> Result<f64>,
    ) -> Result<Self> {
        let round = |_| Ok([measured()?, baseline()?]);
        (0..count).map(round).collect::<Result<_>>().map(Self)
    }

    /// Prints the medians, and the median of the rounds' own ratios.
    pub fn print(&self, work: &str, unit: &str, goal: Goal) {
        let median = |pick: fn(&[f64; 2]) -> f64| percentile(self.0.iter().map(pick), 50);
        let show = |value| format!("{} {unit}", rounded(value));
        let (measured, baseline) = (show(median(|pair| pair[0])), show(median(|pair| pair[1])));
        row(work, &measured, &baseline, median(|pair| pair[0] / pair[1]), goal);
    }
}

pub fn head() {
    println!("| Work | Downbeat | Baseline | Figure | Goal | |\n|---|--:|--:|--:|---|---|");
}

pub fn row(work: &str, measured: &str, baseline: &str, figure: f64, goal: Goal) {
    println!("| {work} | {measured} | {baseline} | {} | {} |", rounded(figure), goal.judge(figure));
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
    fn a_figure_is_judged_in_its_goals_direction() {
        let verdicts = |goal: Goal| {
            [0.5, 2.0, 9.0]
                .map(|figure| goal.judge(figure).split("| ").last().map(str::to_owned).unwrap())
        };
        assert_eq!(verdicts(Goal::AtLeast(1.0, 5.0)), ["**missed**", "met", "aim met"]);
        assert_eq!(verdicts(Goal::AtMost(5.0, 1.0)), ["aim met", "met", "**missed**"]);
    }

    #[test]
    fn a_percentile_is_one_of_the_samples() {
        let samples = || (1..=200).rev().map(f64::from);
        assert_eq!(
            [50, 99, 100].map(|percent| percentile(samples(), percent)),
            [100.0, 198.0, 200.0]
        );
    }
}
