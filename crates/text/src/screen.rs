//! What a terminal would finally show of a program's output. Lines never wrap, and nothing scrolls away.

/// The cursor can get back to at least this much of the newest text.
const LIVE_BYTES: usize = 16 << 10;
const FARTHEST_MOVE: usize = 500;
/// A sequence that has not ended by then is taken for text.
const LONGEST_SEQUENCE: usize = 4096;
const ESCAPE: u8 = 0x1b;
const PAINTED: &[u8] = b"[What it painted on the whole screen is left out.]\n";

#[derive(Default)]
pub struct Screen {
    live: Vec<u8>,
    /// An offset in `live`.
    cursor: usize,
    /// The start of an escape sequence whose end has not come.
    unfinished: Vec<u8>,
    /// Known only for a program on a person's terminal: whether it takes each key as it is pressed.
    reads_keys: Option<bool>,
    painting: Option<Painting>,
}

/// How a program such as an editor fills the whole screen. As lines of text, that would be a jumble.
#[derive(Clone, Copy, PartialEq)]
enum Painting {
    Alternate,
    /// As `top` does, and so until it ends.
    InPlace,
}

impl Screen {
    /// Leaves out from now on what is painted on the whole screen. `reads_keys` holds for the next piece.
    pub fn watch_for_painting(&mut self, reads_keys: bool) {
        self.reads_keys = Some(reads_keys);
    }

    /// Takes the next piece of output, and gives the text that can no longer change.
    pub fn push(&mut self, piece: &[u8]) -> Vec<u8> {
        let (input, mut settled) = ([&std::mem::take(&mut self.unfinished), piece].concat(), Vec::new());
        let mut rest = &input[..];
        while let [first, after @ ..] = rest {
            let length = match *first {
                ESCAPE => match sequence_length(after) {
                    Some(length) => {
                        self.follow_painting(&after[..length]);
                        self.obey(&after[..length]);
                        1 + length
                    }
                    None if after.len() > LONGEST_SEQUENCE => 1,
                    None => break,
                },
                b'\r' | 0x08 => {
                    self.obey(if *first == b'\r' { b"[G" } else { b"[D" });
                    1
                }
                _ => {
                    let length = memchr::memchr3(ESCAPE, b'\r', 0x08, rest).unwrap_or(rest.len());
                    self.write(&rest[..length]);
                    length
                }
            };
            rest = &rest[length..];
            self.settle(&mut settled);
        }
        self.unfinished = rest.to_vec();
        settled
    }

    /// The text that follows all that `push` has given.
    pub fn live(&self) -> &[u8] {
        &self.live
    }

    /// How many of the last bytes have had no effect yet.
    pub fn waiting(&self) -> usize {
        self.unfinished.len()
    }

    fn settle(&mut self, settled: &mut Vec<u8>) {
        if self.live.len() > 2 * LIVE_BYTES {
            let least = self.live.len() - LIVE_BYTES;
            let cut = (least..least + 3).find(|&at| !continues(self.live[at])).unwrap_or(least);
            settled.extend_from_slice(&self.live[..cut]);
            self.live.drain(..cut);
            self.cursor = self.cursor.saturating_sub(cut);
        }
    }

    fn follow_painting(&mut self, sequence: &[u8]) {
        let Some(reads_keys) = self.reads_keys else { return };
        let painting = match (self.painting, sequence) {
            (None, b"[?47h" | b"[?1047h" | b"[?1049h") => Some(Painting::Alternate),
            (None, [b'[', .., b'H']) if reads_keys => Some(Painting::InPlace),
            (Some(Painting::Alternate), b"[?47l" | b"[?1047l" | b"[?1049l") => None,
            _ => return,
        };
        if painting.is_some() && !self.live.ends_with(PAINTED) {
            self.live.extend(self.live.last().is_some_and(|last| *last != b'\n').then_some(b'\n'));
            self.live.extend_from_slice(PAINTED);
            self.cursor = self.live.len();
        }
        self.painting = painting;
    }

    fn write(&mut self, mut text: &[u8]) {
        if self.painting.is_some() {
            return;
        }
        while self.cursor < self.live.len() && !text.is_empty() {
            let line = &text[..memchr::memchr(b'\n', text).unwrap_or(text.len())];
            let covered = self.cursor..self.advanced(self.cursor, width(line)).0;
            self.live.splice(covered, line.iter().copied());
            self.cursor += line.len();
            if line.len() < text.len() {
                self.next_line();
            }
            text = text.get(line.len() + 1..).unwrap_or_default();
        }
        self.live.extend_from_slice(text);
        self.cursor += text.len();
    }

    /// Follows the sequences that move the cursor or erase. Clearing the whole screen is left out, since it would hide
    /// what was printed before.
    fn obey(&mut self, sequence: &[u8]) {
        let ([b'[', number @ .., verb @ b'A'..=b'K'], None) = (sequence, self.painting) else { return };
        let Some(number) = str::from_utf8(number).ok().and_then(|it| format!("0{it}").parse::<usize>().ok()) else {
            return;
        };
        let (count, start) = (number.clamp(1, FARTHEST_MOVE), self.line_start(self.cursor));
        let column = |screen: &Self| width(&screen.live[start..screen.cursor]);
        match (verb, number) {
            (b'A' | b'F', _) => {
                let column = if *verb == b'A' { column(self) } else { 0 };
                self.cursor = (0..count).fold(start, |start, _| self.line_start(start.saturating_sub(1)));
                self.right(column);
            }
            (b'B' | b'E', _) => {
                let column = if *verb == b'B' { column(self) } else { 0 };
                (0..count).for_each(|_| self.next_line());
                self.right(column);
            }
            (b'C', _) => self.right(count),
            (b'D', _) => {
                let starts = (start..self.cursor).rev().filter(|&at| !continues(self.live[at]));
                self.cursor = starts.take(count).last().unwrap_or(start);
            }
            (b'G', _) => {
                self.cursor = start;
                self.right(count - 1);
            }
            (b'J', 0) => self.live.truncate(self.cursor),
            (b'K', 0) => drop(self.live.drain(self.cursor..self.line_end())),
            // Programs go on to the first column, or mean to.
            (b'K', 1 | 2) => {
                self.live.drain(start..if number == 1 { self.cursor } else { self.line_end() });
                self.cursor = start;
            }
            _ => {}
        }
    }

    fn right(&mut self, columns: usize) {
        let (at, beyond) = self.advanced(self.cursor, columns);
        let spaces = beyond.min(FARTHEST_MOVE);
        self.live.splice(at..at, std::iter::repeat_n(b' ', spaces));
        self.cursor = at + spaces;
    }

    fn next_line(&mut self) {
        self.cursor = self.line_end() + 1;
        if self.cursor > self.live.len() {
            self.live.push(b'\n');
        }
    }

    /// The offset `columns` further on in the line, and how many of them lie beyond its end.
    fn advanced(&self, mut at: usize, mut columns: usize) -> (usize, usize) {
        while columns > 0 && self.live.get(at).is_some_and(|byte| *byte != b'\n') {
            at += 1 + self.live[at + 1..].iter().take_while(|byte| continues(**byte)).count();
            columns -= 1;
        }
        (at, columns)
    }

    fn line_start(&self, at: usize) -> usize {
        memchr::memrchr(b'\n', &self.live[..at]).map_or(0, |end| end + 1)
    }

    fn line_end(&self) -> usize {
        memchr::memchr(b'\n', &self.live[self.cursor..]).map_or(self.live.len(), |length| self.cursor + length)
    }
}

/// The length of the sequence that follows an escape character, unless `after` ends first. No sequence swallows a line
/// end, so a broken one hides little.
pub(crate) fn sequence_length(after: &[u8]) -> Option<usize> {
    let ending_after = |from: usize, middle: std::ops::RangeInclusive<u8>| {
        let at = from + after[from..].iter().position(|byte| !middle.contains(byte))?;
        Some(at + usize::from((b'0'..=b'~').contains(&after[at])))
    };
    match after.first()? {
        b'[' => ending_after(1, b' '..=b'?'),
        b']' | b'P' | b'X' | b'^' | b'_' => {
            memchr::memchr3(0x07, ESCAPE, b'\n', after).map(|at| at + usize::from(after[at] == 0x07))
        }
        _ => ending_after(0, b' '..=b'/'),
    }
}

fn continues(byte: u8) -> bool {
    (0x80..0xC0).contains(&byte)
}

fn width(text: &[u8]) -> usize {
    text.iter().filter(|byte| !continues(**byte)).count()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    fn shown(output: &str, piece: usize) -> String {
        let mut screen = Screen::default();
        let settled: Vec<u8> = output.as_bytes().chunks(piece).flat_map(|piece| screen.push(piece)).collect();
        String::from_utf8([&settled, screen.live()].concat()).unwrap()
    }

    #[test]
    fn only_the_last_drawing_is_left() {
        for (output, expected) in [
            ("10%\r20%\r100%\r\ndone\r\r\n", "100%\ndone\n"),
            ("[    ]\r[██  ]\r[███\r", "[███ ]"),
            ("fetching\r\x1b[Kok\n", "ok\n"),
            ("fetching\x1b[2K\x1b[1Gok\n", "ok\n"),
            ("wait |\x08/\x08-\x08\x1b[32mok\x1b[0m", "wait ok"),
            ("a 1%\nb 1%\n\x1b[2Aa 99%\nb 50%\n\x1b[1F\x1b[Jb done\n", "a 99%\nb done\n"),
            ("first\n\x1b[2J\x1b[H\x1b]0;title\x07second", "first\nsecond"),
            ("a\x1b[3Cb\x1b[9A", "a   b"),
        ] {
            assert_eq!(shown(output, 1000), expected, "{output:?}");
        }
    }

    #[test]
    fn a_painted_screen_is_left_out() {
        for (output, reads_keys, expected) in [
            ("a\x1b[?1049h\x1b[H~\r\n~\x1b[9A\x1b[J\x1b[?1049lb\n", true, "a\n…b\n"),
            ("a\n\x1b[Hload 1\n\x1b[1;1Hload 2\n", true, "a\n…"),
            ("a\n\x1b[H\x1b[2Jb\n", false, "a\nb\n"),
        ] {
            let mut screen = Screen::default();
            screen.watch_for_painting(reads_keys);
            screen.push(output.as_bytes());
            assert_eq!(str::from_utf8(screen.live()).unwrap(), expected.replace('…', str::from_utf8(PAINTED).unwrap()));
        }
    }

    #[test]
    fn a_bar_stays_one_line_however_much_came_before() {
        let earlier = "語語\n".repeat(20_000);
        let bar: String = (0..=20_000).map(|step| format!("\r{step}")).collect();
        assert_eq!(shown(&format!("{earlier}{bar}"), 999), earlier + "20000");
    }

    const PIECES: [&str; 14] =
        ["a", "語", "\n", "\r", "\x08", "\x1b", "\x1b[", "\x1b]", "\x1b[2A", "\x1b[B", "\x1b[2C", "\x1b[K", "1K", "J"];

    proptest! {
        #![proptest_config(bailiwick_fuzz::seeded(1000))]

        #[test]
        fn fuzz_it_does_not_matter_where_output_is_split(pieces in vec(select(&PIECES[..]), 0..30), size in 1..5usize) {
            prop_assert_eq!(shown(&pieces.concat(), size), shown(&pieces.concat(), 1000));
        }
    }
}
