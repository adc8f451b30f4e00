//! Stores each module and each chain of inline frames once.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use stridescope_program::binary::{Binary, Frame, Lines, key_of};
use stridescope_program::source_text::SourceText;
use stridescope_store::facts::{Location, file_name};
use stridescope_store::{Database, Id, WriteError};

use crate::pass::Label;

/// Where a site's instruction is, as stored ids.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    pub(super) module: Option<Id>,
    pub(super) location: Option<Id>,
    pub(super) innermost_location: Option<Id>,
}

#[derive(Default)]
pub(super) struct Positions {
    pub(super) lines: Lines,
    pub(super) sources: SourceText,
    /// Holding the binary keeps its key from being reused.
    modules: FxHashMap<usize, (Arc<Binary>, Id)>,
    unread_modules: FxHashMap<Arc<str>, Id>,
    locations: FxHashMap<(Frame, Option<Id>), Id>,
    known: FxHashMap<(usize, u64, bool), Position>,
}

impl Positions {
    pub(super) fn source_line(&mut self, file: &Arc<str>, line: u32) -> Option<&str> {
        self.sources.line_as_built(&self.lines, file, line)
    }

    pub(super) fn store(
        &mut self,
        binary: &Arc<Binary>,
        address: u64,
        with_lines: bool,
        database: &Database,
    ) -> Result<Position, WriteError> {
        let with_lines = with_lines || self.lines.has_parsed(binary);
        let key = (key_of(binary), address, with_lines);
        if let Some(position) = self.known.get(&key) {
            return Ok(*position);
        }
        let frames = if with_lines {
            self.lines.frames(binary, address)
        } else {
            vec![self.lines.symbol_frame(binary, address)]
        };
        let mut position = Position { module: Some(self.module(binary, database)?), ..Position::default() };
        for frame in frames.into_iter().rev().filter(|frame| *frame != Frame::default()) {
            let is_users = frame.is_users();
            position.innermost_location =
                Some(self.location(frame, position.innermost_location, database)?);
            if is_users || position.location.is_none() {
                position.location = position.innermost_location;
            }
        }
        self.known.insert(key, position);
        Ok(position)
    }

    pub(super) fn store_label(&mut self, label: &Label, database: &Database) -> Result<Position, WriteError> {
        let module = match self.unread_modules.get(&label.module) {
            _ if label.module.is_empty() => None,
            Some(id) => Some(*id),
            None => {
                let is_loader = file_name(&label.module).starts_with("ld-");
                let id = database.add_module(&label.module, is_loader)?;
                self.unread_modules.insert(label.module.clone(), id);
                Some(id)
            }
        };
        let frame = label.function.clone().map(|name| Frame { function: Some(name), ..Frame::default() });
        let location = frame.map(|frame| self.location(frame, None, database)).transpose()?;
        Ok(Position { module, location, innermost_location: location })
    }

    pub(super) fn location(
        &mut self,
        frame: Frame,
        inlined_at: Option<Id>,
        database: &Database,
    ) -> Result<Id, WriteError> {
        let key = (frame, inlined_at);
        if let Some(id) = self.locations.get(&key) {
            return Ok(*id);
        }
        let id = database.add_location(&Location {
            function: key.0.function.as_deref().map(Into::into),
            file: key.0.file.as_deref().map(Into::into),
            line: key.0.line,
            column: key.0.column,
            inlined_at,
        })?;
        self.locations.insert(key, id);
        Ok(id)
    }

    /// `None` until some of its code has been stored.
    pub(super) fn id_of(&self, binary: &Arc<Binary>) -> Option<Id> {
        self.modules.get(&key_of(binary)).map(|(_, id)| *id)
    }

    fn module(&mut self, binary: &Arc<Binary>, database: &Database) -> Result<Id, WriteError> {
        if let Some(id) = self.id_of(binary) {
            return Ok(id);
        }
        let id = database.add_module(&binary.path.to_string_lossy(), binary.is_loader())?;
        self.modules.insert(key_of(binary), (Arc::clone(binary), id));
        Ok(id)
    }
}
