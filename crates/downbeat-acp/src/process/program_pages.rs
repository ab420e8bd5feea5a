//! Letting go of the code that a long-lived process does not need while it waits.

use std::ops::Range;

/// Unmaps the pages of this program's code and constants. Each comes back when it is next used.
///
/// Linux maps a whole run of pages around each that is touched, so a start leaves most of the
/// program resident. The pages stay in the page cache. On other systems this does nothing.
pub fn release_program_pages() {
    let Ok(maps) = std::fs::read_to_string("/proc/self/maps") else { return };
    for pages in unwritten_mappings(&maps, (release_program_pages as *const ()).addr()) {
        let start = std::ptr::without_provenance_mut(pages.start);
        // SAFETY: The pages are copies of a file that were never written, so they come back the same.
        #[expect(unsafe_code, reason = "the program's own mappings have no safe owner")]
        if unsafe { libc::madvise(start, pages.len(), libc::MADV_DONTNEED) } != 0 {
            let error = std::io::Error::last_os_error();
            tracing::debug!(%error, "some of the program stays mapped");
        }
    }
}

/// The mapping of a file that holds `code`, and the read-only ones of that file before it.
///
/// Those after it are left out: the loader writes to some of them, and then makes them read-only.
fn unwritten_mappings(maps: &str, code: usize) -> Vec<Range<usize>> {
    let mappings = maps.lines().filter_map(|line| {
        let [range, access, _, device, inode, ..] = Vec::from_iter(line.split(' '))[..] else {
            return None;
        };
        let (start, end) = range.split_once('-')?;
        let [start, end] = [start, end].map(|hex| usize::from_str_radix(hex, 16).ok());
        let is_copy = inode != "0" && matches!(access, "r--p" | "r-xp");
        is_copy.then_some((start?..end?, (device, inode)))
    });
    let mut mappings = Vec::from_iter(mappings.filter(|(range, _)| range.start <= code));
    let Some((_, file)) = mappings.last().filter(|(range, _)| range.contains(&code)).cloned()
    else {
        return Vec::new();
    };
    mappings.retain(|(_, of)| *of == file);
    mappings.into_iter().map(|(range, _)| range).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAPS: &str = "\
        1000-2000 r--p 00000000 fe:00 8    /another\n\
        2000-3000 r--p 00000000 fe:00 7    /program\n\
        3000-5000 r-xp 00001000 fe:00 7    /program\n\
        5000-6000 r--p 00003000 fe:00 7    /program\n\
        6000-7000 rw-p 00004000 fe:00 7    /program\n\
        8000-9000 r-xp 00000000 00:00 0 \n";

    #[test]
    fn only_what_comes_back_from_the_programs_file_is_released() {
        assert_eq!(unwritten_mappings(MAPS, 0x4000), [0x2000..0x3000, 0x3000..0x5000]);
        assert!(unwritten_mappings(MAPS, 0x8800).is_empty(), "code that was unpacked has no file");
    }
}
