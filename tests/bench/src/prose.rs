//! Text for agents to say. A search index must pay for it as it would for real prose.

const VOCABULARY: f64 = 30_000.0;

/// `bytes` of made-up words, whose frequencies follow Zipf's law. A `seed` always gives the same.
pub fn prose(seed: u64, bytes: usize) -> String {
    let (mut text, mut state) = (String::new(), seed);
    while text.len() < bytes {
        state = mix(state);
        let rank = VOCABULARY.powf((state >> 11) as f64 / (1_u64 << 53) as f64) as u64;
        // Common words are short.
        let letters = mix(rank).to_le_bytes().map(|byte| char::from(b'a' + byte % 26));
        text.extend(letters.iter().take(2 + rank.ilog2() as usize / 2));
        text.push(if state % 12 == 0 { '\n' } else { ' ' });
    }
    text.truncate(bytes);
    text
}

/// SplitMix64's step.
fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    value ^ (value >> 31)
}
