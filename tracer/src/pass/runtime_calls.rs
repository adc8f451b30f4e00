//! Whose code an instruction is, and what a call into the threading runtime means.

use stridescope_program::binary::Loaded;
use stridescope_store::facts::{is_mpi_runtime, is_openmp_runtime};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Realm {
    /// The system's libraries work for whoever called them.
    #[default]
    System,
    Program,
    /// An OpenMP runtime, or one of the C library's functions that order threads.
    Runtime,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Role {
    /// In the runtime: anything that may order threads, such as a lock. Doubt costs a miss, not a false alarm.
    #[default]
    Other,
    /// The first instruction of a function that a compiler made from an OpenMP construct.
    Outlined,
    Fork,
    Barrier,
    /// Orders nothing.
    Query,
    /// Orders nothing, and gives work to the thread that asks first.
    Dispatch,
    Task,
    PthreadBarrier,
    PthreadCreate,
    PthreadJoin,
    PthreadSignal,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct CodeKind {
    pub(super) realm: Realm,
    pub(super) role: Role,
    /// The code is a runtime's, for threads or for MPI.
    pub(super) is_waiting: bool,
}

pub(super) fn realm_of(module: &Loaded) -> Realm {
    if is_openmp_runtime(&module.binary.file_name()) {
        Realm::Runtime
    } else if module.binary.is_system_library() || module.binary.is_loader() {
        Realm::System
    } else {
        Realm::Program
    }
}

/// `None` for a function that is no part of a runtime. Names count too, since a runtime may be linked in.
fn role_of(name: &str) -> Option<Role> {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    Some(match name {
        "pthread_barrier_wait" => Role::PthreadBarrier,
        "pthread_create" => Role::PthreadCreate,
        "pthread_join" | "pthread_timedjoin_np" | "pthread_clockjoin_np" | "thrd_join" => Role::PthreadJoin,
        "pthread_cond_signal" | "pthread_cond_broadcast" | "sem_post" => Role::PthreadSignal,
        _ if !starts(&["GOMP_", "gomp_", "__kmp", "omp_get_", "omp_in_", "omp_set_", "omp_test_"]) => {
            return None;
        }
        "GOMP_barrier" | "GOMP_loop_end" | "GOMP_sections_end" | "__kmpc_barrier" => Role::Barrier,
        "__kmpc_fork_call" => Role::Fork,
        "GOMP_single_start" | "GOMP_sections_end_nowait" | "__kmpc_global_thread_num" => Role::Query,
        "__kmpc_single" | "__kmpc_end_single" | "__kmpc_master" | "__kmpc_end_master" => Role::Query,
        "GOMP_sections_start" | "GOMP_sections_next" => Role::Dispatch,
        _ if has(&["cancel"]) => Role::Other,
        _ if starts(&["GOMP_parallel"]) && !has(&["_start", "_end"]) => Role::Fork,
        _ if starts(&["GOMP_loop_"]) && has(&["dynamic", "guided", "runtime"]) => Role::Dispatch,
        _ if starts(&["__kmpc_dispatch_"]) => Role::Dispatch,
        _ if starts(&["GOMP_loop_", "__kmpc_for_static_", "omp_get_", "omp_in_"]) => Role::Query,
        _ if starts(&["GOMP_task", "__kmpc_omp_task", "__kmpc_task"]) => Role::Task,
        _ => Role::Other,
    })
}

/// Whether a compiler made the function from an OpenMP construct.
pub(super) fn is_outlined(symbol: &str) -> bool {
    ["_omp_fn", "omp_outlined", "omp_par"].iter().any(|mark| symbol.contains(mark))
}

impl CodeKind {
    /// That of a function which starts a team, if the name is one's.
    pub(super) fn of_fork(name: &str) -> Option<Self> {
        let role = role_of(name).filter(|role| *role == Role::Fork)?;
        Some(Self { realm: Realm::Runtime, role, is_waiting: true })
    }

    /// `realm` is the module's.
    pub(super) fn at(address: u64, module: &Loaded, realm: Realm) -> Self {
        let (binary, address) = (&module.binary, module.file_address(address));
        let symbol = binary.function_at(address);
        if let Some(role) = symbol.and_then(|symbol| role_of(&symbol.name)) {
            return Self { realm: Realm::Runtime, role, is_waiting: true };
        }
        let is_outlined = realm == Realm::Program
            && binary.function_range_at(address).is_some_and(|range| range.start == address)
            && symbol.is_none_or(|symbol| is_outlined(&symbol.name));
        let is_waiting = realm == Realm::Runtime || binary.path.to_str().is_some_and(is_mpi_runtime);
        Self { realm, role: if is_outlined { Role::Outlined } else { Role::Other }, is_waiting }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_functions_are_taken_to_order_nothing() {
        for (name, role) in [
            ("GOMP_parallel_loop_nonmonotonic_dynamic", Some(Role::Fork)),
            ("GOMP_parallel_end", Some(Role::Other)),
            ("GOMP_loop_end", Some(Role::Barrier)),
            ("GOMP_loop_end_nowait", Some(Role::Query)),
            ("GOMP_loop_end_cancel", Some(Role::Other)),
            ("GOMP_loop_ull_guided_next", Some(Role::Dispatch)),
            ("GOMP_single_copy_start", Some(Role::Other)),
            ("__kmpc_reduce_nowait", Some(Role::Other)),
            ("omp_set_lock", Some(Role::Other)),
            ("omp_solver", None),
        ] {
            assert_eq!(role_of(name), role, "{name}");
        }
    }
}
