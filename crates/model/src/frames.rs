//! Cuts a response body into messages, wherever the network split it.
//!
//! Reads server-sent events and JSON lines alike: a line that opens with `{` is no valid event field, so it is taken
//! as a message of its own.

use crate::failure::Failure;

const MAX_MESSAGE: usize = 16 << 20;
const MAX_STREAM: usize = 128 << 20;

#[derive(Default)]
pub(crate) struct Frames {
    line: Vec<u8>,
    data: Vec<u8>,
    total: usize,
    after_carriage_return: bool,
}

impl Frames {
    /// The messages that `bytes` completes.
    pub fn push(&mut self, bytes: &[u8]) -> Result<Vec<Vec<u8>>, Failure> {
        self.total += bytes.len();
        let mut messages = Vec::new();
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            let second_half = self.after_carriage_return && piece == b"\n";
            self.after_carriage_return = piece.ends_with(b"\r");
            match piece.split_last() {
                _ if second_half => {}
                Some((b'\n' | b'\r', rest)) => {
                    self.line.extend_from_slice(rest);
                    messages.extend(self.end_line());
                }
                _ => self.line.extend_from_slice(piece),
            }
        }
        if self.line.len() + self.data.len() > MAX_MESSAGE {
            return Err(Failure::too_large("one event", MAX_MESSAGE));
        }
        if self.total > MAX_STREAM {
            return Err(Failure::too_large("the reply", MAX_STREAM));
        }
        Ok(messages)
    }

    /// The last message, if the body ended without its closing blank line.
    pub fn end(&mut self) -> Option<Vec<u8>> {
        self.end_line().or_else(|| self.end_line())
    }

    fn end_line(&mut self) -> Option<Vec<u8>> {
        let line = bailiwick_text::encoding::bytes_without_bom(&self.line);
        let mut message = None;
        if line.is_empty() {
            message = Some(std::mem::take(&mut self.data)).filter(|data| !data.trim_ascii().is_empty());
        } else if line.starts_with(b"{") {
            message = Some(line.to_vec());
        } else if let Some(value) = line.strip_prefix(b"data:") {
            if !self.data.is_empty() {
                self.data.push(b'\n');
            }
            self.data.extend_from_slice(value.strip_prefix(b" ").unwrap_or(value));
        }
        self.line.clear();
        message
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_split_gives_the_same_messages() {
        let body = "\u{feff}data: 語\r\n\r\n: ping\n\nevent: x\rdata:a\r\ndata: b\r\r{\"c\":1}\ndata: end".as_bytes();
        for size in 1..=body.len() {
            let mut frames = Frames::default();
            let mut messages: Vec<_> = body.chunks(size).flat_map(|chunk| frames.push(chunk).unwrap()).collect();
            messages.extend(frames.end());
            assert_eq!(messages, ["語", "a\nb", "{\"c\":1}", "end"].map(str::as_bytes), "pieces of {size}");
        }
    }

    #[test]
    fn an_endless_stream_of_comments_is_refused() {
        let mut frames = Frames { total: MAX_STREAM - 4, ..Frames::default() };
        assert!(frames.push(b": ping\n\n").is_err());
    }
}
