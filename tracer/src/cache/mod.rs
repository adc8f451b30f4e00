mod spec;
pub use spec::{CacheSpec, CacheSpecError, LevelSpec};
