//! Shows the progress of downloading and indexing: as a bar on a terminal, and otherwise as one log line.

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use skillet_routing::Progress;

#[derive(Default)]
pub struct ProgressBars(Mutex<Option<(String, ProgressBar)>>);

impl ProgressBars {
    pub fn clear(&self) {
        if let Some((_, bar)) = self.0.lock().take() {
            bar.finish_and_clear();
        }
    }

    fn show(&self, label: String, counts: &str, position: u64, total: Option<u64>) {
        if self.0.lock().as_ref().is_none_or(|(shown, _)| *shown != label) {
            self.clear();
            let bar = total.map_or_else(ProgressBar::no_length, ProgressBar::new).with_message(label.clone());
            if let Ok(style) =
                ProgressStyle::with_template(&format!("{{msg}} [{{wide_bar}}] {counts} {{eta}}"))
            {
                bar.set_style(style.progress_chars("=> "));
            }
            if bar.is_hidden() {
                tracing::info!("{label}");
            }
            *self.0.lock() = Some((label, bar));
        }
        if let Some((_, bar)) = &*self.0.lock() {
            bar.set_position(position);
        }
        if Some(position) == total {
            self.clear();
        }
    }
}

impl Progress for ProgressBars {
    fn downloading(&self, file: &str, bytes: u64, total: Option<u64>) {
        self.show(format!("downloading the model's {file}"), "{bytes}/{total_bytes}", bytes, total);
    }

    fn indexing(&self, skills: usize, total: usize) {
        if total > 1 {
            self.show(format!("indexing {total} skills"), "{pos}/{len}", skills as u64, Some(total as u64));
        }
    }
}
