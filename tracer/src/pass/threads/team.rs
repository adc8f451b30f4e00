//! Follows each thread into and out of the runtime, and so finds OpenMP's teams and their barriers.

use super::{Recorder, SyncState, Watcher};
use crate::pass::calls::Selection;
use crate::pass::runtime_calls::{CodeKind, Realm, Role};

/// Code of one realm that the other realm has called.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    code_kind: CodeKind,
    /// The calls in progress, and the barriers that had opened, when it was entered.
    depth: usize,
    openings: u64,
    /// Set for the function that the team runs, as opposed to a task or a nested region.
    is_body: bool,
}

/// One run of an outermost parallel region. Its barriers cut it into *phases*.
#[derive(Default)]
pub(super) struct Team {
    /// The outlined function, once a thread has entered it.
    pub(super) body: Option<u64>,
    pub(super) members: Vec<Member>,
    /// The sum, over its phases, of the most instructions that a member ran.
    pub(super) longest: u64,
    pub(super) is_dynamic: bool,
    /// Another team has run beside it, or a part of it was not traced. So its threads and barriers are not known.
    is_mixed: bool,
    is_nested: bool,
}

pub(super) struct Member {
    pub(super) thread: u32,
    pub(super) instructions: u64,
    in_phase: u64,
}

/// A call that starts a team, and has not returned.
struct Fork {
    thread: u32,
    selection: Selection,
    /// The outlined function, once this thread has entered it.
    body: Option<u64>,
}

#[derive(Default)]
pub(super) struct Teams {
    open: Option<Team>,
    started: u64,
    forks: Vec<Fork>,
    /// Of barriers. Epochs will not do: one also ends when a thread starts while another waits for it.
    openings: u64,
}

impl Teams {
    pub(super) fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub(super) fn is_first(&self) -> bool {
        self.started == 1
    }

    /// The region to which this epoch's accesses belong, if that is certain.
    pub(super) fn body(&self) -> Option<u64> {
        self.open.as_ref().filter(|team| !team.is_mixed && !team.is_nested)?.body
    }

    fn place_of(&self, sync: &SyncState) -> Option<usize> {
        sync.membership.filter(|(team, _)| *team == self.started && self.is_open()).map(|(_, place)| place)
    }

    pub(super) fn is_in_body(&self, sync: &SyncState) -> bool {
        self.place_of(sync).is_some() && sync.frames.last().is_some_and(|frame| frame.is_body)
    }

    pub(super) fn credit(&mut self, sync: &SyncState, instructions: u64) {
        if let Some((place, team)) = self.place_of(sync).zip(self.open.as_mut()) {
            team.members[place].in_phase += instructions;
        }
    }

    pub(super) fn end_phase(&mut self) {
        let Some(team) = &mut self.open else { return };
        team.longest += team.members.iter().map(|member| member.in_phase).max().unwrap_or(0);
        team.members
            .iter_mut()
            .for_each(|member| member.instructions += std::mem::take(&mut member.in_phase));
    }
}

impl Watcher<'_> {
    /// The running thread is about to run the far side's code at `address`.
    pub(in crate::pass) fn cross(&mut self, code_kind: CodeKind, address: u64, recorder: &mut Recorder) {
        let (depth, is_entry) = (self.thread.calls.depth(), code_kind.role == Role::Outlined);
        self.thread.sync.is_in_runtime = code_kind.realm == Realm::Runtime;
        // An outlined function that ends by jumping into the runtime is never seen to return.
        let is_over = |frame: &mut Frame| frame.depth > depth || (is_entry && frame.depth == depth);
        while let Some(frame) = self.thread.sync.frames.pop_if(is_over) {
            if frame.code_kind.realm == Realm::Runtime && (!is_entry || frame.code_kind.role == Role::Fork) {
                self.leave_runtime(frame, address, recorder);
            }
        }
        let caller = self.thread.sync.frames.last().map_or(Realm::Program, |frame| frame.code_kind.realm);
        if caller != code_kind.realm {
            if code_kind.realm == Realm::Program {
                self.inherit_selection(address);
            }
            let is_body = is_entry && self.join_team(address);
            self.enter(code_kind.role, recorder);
            let openings = self.threads.teams.openings;
            self.thread.sync.frames.push(Frame { code_kind, depth, openings, is_body });
        }
    }

    /// The runtime calls the program: for a region, or for one of its tasks. That is part of the call that started
    /// the region. Of several regions it is taken to be the latest that can have this body.
    fn inherit_selection(&mut self, entry: u64) {
        let forks = &mut self.threads.teams.forks;
        if let Some(own) = forks.iter_mut().rfind(|fork| fork.thread == self.thread.number) {
            own.body.get_or_insert(entry);
            return;
        }
        let with_body = |body: Option<u64>| forks.iter().rfind(|fork| fork.body == body);
        if let Some(fork) = with_body(Some(entry)).or_else(|| with_body(None)).or(forks.last()) {
            self.thread.calls.selection = self.thread.calls.selection.or(fork.selection);
        }
    }

    /// The open team is not traced all through.
    pub(in crate::pass) fn doubt_team(&mut self) {
        self.threads.teams.open.iter_mut().for_each(|team| team.is_mixed = true);
    }

    fn join_team(&mut self, body: u64) -> bool {
        let (teams, sync) = (&mut self.threads.teams, &mut self.thread.sync);
        let is_new = teams.place_of(sync).is_none();
        let Some(team) = teams.open.as_mut().filter(|team| is_new && team.body.unwrap_or(body) == body)
        else {
            return false;
        };
        if team.body.replace(body).is_none() {
            self.threads.races.begin_phase(body);
        }
        sync.membership = Some((teams.started, team.members.len()));
        team.members.push(Member { thread: self.thread.number, instructions: 0, in_phase: 0 });
        // Its loops are part of the region's work.
        self.thread.loops.stop_weighing();
        true
    }

    fn enter(&mut self, role: Role, recorder: &mut Recorder) {
        let teams = &mut self.threads.teams;
        let is_member = teams.place_of(&self.thread.sync).is_some();
        let (thread, selection) = (self.thread.number, self.thread.calls.selection);
        teams.forks.extend((role == Role::Fork).then_some(Fork { thread, selection, body: None }));
        match (role, &mut teams.open) {
            (Role::Fork, Some(team)) if is_member => team.is_nested = true,
            (Role::Fork, Some(team)) => team.is_mixed = true,
            (Role::Fork, None) => {
                self.end_epoch(recorder);
                self.threads.teams.started += 1;
                self.threads.teams.open = Some(Team::default());
            }
            (Role::Dispatch | Role::Task, Some(team)) if is_member => team.is_dynamic = true,
            (Role::PthreadCreate, _) => self.before_thread_is_created(),
            (Role::PthreadSignal, None) => self.end_epoch(recorder),
            _ => {}
        }
    }

    fn leave_runtime(&mut self, frame: Frame, resumed_at: u64, recorder: &mut Recorder) {
        // The first thread to leave a barrier ends the epoch. The others came to it in the epoch before.
        let teams = &mut self.threads.teams;
        let is_first_out = frame.openings == teams.openings;
        match frame.code_kind.role {
            Role::Query | Role::Dispatch => {}
            Role::Fork => {
                if let Some(own) = teams.forks.iter().rposition(|fork| fork.thread == self.thread.number) {
                    teams.forks.remove(own);
                }
                if teams.forks.is_empty() {
                    self.end_team(recorder);
                }
            }
            Role::Barrier if teams.is_in_body(&self.thread.sync) => {
                if is_first_out {
                    self.open_barrier(recorder);
                    self.threads.races.begin_phase(resumed_at);
                }
            }
            Role::PthreadBarrier if !teams.is_open() && is_first_out => self.open_barrier(recorder),
            Role::PthreadJoin if !teams.is_open() => self.after_join(recorder),
            Role::PthreadCreate => self.after_pthread_create(recorder),
            _ => self.order_thread(),
        }
    }

    fn open_barrier(&mut self, recorder: &mut Recorder) {
        self.threads.teams.openings += 1;
        self.end_epoch(recorder);
    }

    pub(super) fn end_team(&mut self, recorder: &mut Recorder) {
        self.end_epoch(recorder);
        if let Some(team) = self.threads.teams.open.take().filter(|team| !team.is_mixed) {
            let module = team.body.and_then(|body| self.memory.module_at(body));
            self.threads.work.add_team(&team, module);
        }
    }
}
