//! Throughput and latency against the number of callers, as SVG.

use crate::table::rounded;

pub struct Point {
    pub callers: usize,
    pub rate: f64,
    pub median_ms: f64,
    pub p99_ms: f64,
}

const WIDTH: f64 = 300.0;
const HEIGHT: f64 = 200.0;
const COLOURS: [&str; 2] = ["#2563eb", "#b45309"];

pub fn draw(points: &[Point], bare_rate: f64) -> String {
    let of = |pick: &dyn Fn(&Point) -> f64| points.iter().map(pick).collect::<Vec<_>>();
    let rates =
        [("Downbeat", of(&|point| point.rate)), ("bare SQLite, 1 caller", of(&|_| bare_rate))];
    let waits = [("median", of(&|point| point.median_ms)), ("p99", of(&|point| point.p99_ms))];
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 780 300' font-family='sans-serif' \
         font-size='12' fill='#333'>\n<rect width='780' height='300' fill='#fff'/>\n{}{}</svg>\n",
        panel(60.0, "Durable writes a second", points, &rates),
        panel(450.0, "Time of one write, ms", points, &waits),
    )
}

fn panel(left: f64, title: &str, points: &[Point], lines: &[(&str, Vec<f64>); 2]) -> String {
    let most = lines.iter().flat_map(|line| &line.1).copied().fold(0.0, f64::max);
    let unit = 10_f64.powf((most / 4.0).log10().floor());
    let step = (most / 4.0 / unit).ceil() * unit;
    let x = |index: usize| index as f64 * WIDTH / (points.len() - 1) as f64;
    let y = |value: f64| HEIGHT * (1.0 - value / (4.0 * step));

    let mut parts = vec![format!("<text y='-30' font-weight='bold' font-size='14'>{title}</text>")];
    for value in (0..=4).map(|tick| f64::from(tick) * step) {
        let (y, label) = (y(value), rounded(value));
        parts.push(format!("<path d='M0 {y:.1}H{WIDTH}' stroke='#ddd'/>"));
        parts.push(format!("<text x='-8' y='{:.1}' text-anchor='end'>{label}</text>", y + 4.0));
    }
    let labels =
        points.iter().enumerate().map(|(index, point)| (x(index), 218, point.callers.to_string()));
    for (x, y, label) in labels.chain([(WIDTH / 2.0, 238, "callers".into())]) {
        parts.push(format!("<text x='{x:.1}' y='{y}' text-anchor='middle'>{label}</text>"));
    }
    for (((name, values), colour), offset) in lines.iter().zip(COLOURS).zip([0, 90]) {
        let path =
            values.iter().enumerate().map(|(i, &value)| format!("{:.1},{:.1}", x(i), y(value)));
        let path = path.collect::<Vec<_>>().join(" ");
        parts.push(format!(
            "<polyline points='{path}' fill='none' stroke='{colour}' stroke-width='2'/>"
        ));
        parts.push(format!("<text x='{offset}' y='-12' fill='{colour}'>{name}</text>"));
    }
    format!("<g transform='translate({left} 50)'>\n{}\n</g>\n", parts.join("\n"))
}
