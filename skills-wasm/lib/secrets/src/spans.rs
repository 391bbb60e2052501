use std::{collections::BTreeMap, ops::Range};

/// Non-overlapping ranges of a text. The first range to claim a position keeps it.
pub struct Spans<T>(BTreeMap<usize, (usize, T)>);

impl<T> Default for Spans<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Spans<T> {
    pub fn claim(&mut self, bytes: Range<usize>, what: T) {
        if self.0.range(..bytes.end).next_back().is_none_or(|(_, (end, _))| *end <= bytes.start) {
            self.0.insert(bytes.start, (bytes.end, what));
        }
    }

    /// Like [`Spans::claim`], but a range with the same start is extended to the longer of the two.
    pub fn claim_or_extend(&mut self, bytes: Range<usize>, what: T) {
        match self.0.range_mut(..bytes.end).next_back() {
            Some((start, (end, _))) if *start == bytes.start => *end = bytes.end.max(*end),
            _ => self.claim(bytes, what),
        }
    }
}

impl<T> IntoIterator for Spans<T> {
    type Item = (Range<usize>, T);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter().map(|(start, (end, what))| (start..end, what)).collect::<Vec<_>>().into_iter()
    }
}
