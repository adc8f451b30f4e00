// Who talks to whom, and the non-blocking operations that are under way.

// A communicator's members. They are kept for good, since a request may outlive its communicator.
struct group {
    struct group *next;
    // The same on every member.
    u64 id;
    int is_inter, rank, size;
    // Each partner's rank in MPI_COMM_WORLD.
    int world[];
};

// One message, or a part in a collective.
struct operation {
    enum role role;
    const struct group *group;
    int partner, tag;
    // A message's received bytes come from its status.
    u64 sent_bytes, received_bytes;
};

struct request {
    struct request *next;
    MPI_Request handle;
    struct operation operation;
    int is_persistent;
    // The call that started it; null while a persistent one rests.
    struct site *site;
    u64 posted;
};

enum { BUCKETS = 4096 };
static struct request *requests_by_hash[BUCKETS], *spare_requests;

// Frees `members`.
static struct group *translated(MPI_Group members)
{
    MPI_Group world;
    int size;
    PMPI_Group_size(members, &size);
    struct group *group = calloc(1, sizeof *group + size * sizeof(int));
    if (!group) abort();
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    for (int rank = 0; rank < size; rank++) {
        PMPI_Group_translate_ranks(members, 1, &rank, world, &group->world[rank]);
        group->id = mix(group->id, group->world[rank]);
    }
    group->size = size;
    PMPI_Group_free(&world);
    PMPI_Group_free(&members);
    return group;
}

static const struct group *group_of(MPI_Comm comm)
{
    static int key = MPI_KEYVAL_INVALID;
    static struct group *known;
    struct group *group;
    int is_set, is_inter;
    if (key == MPI_KEYVAL_INVALID) PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    PMPI_Comm_get_attr(comm, key, &group, &is_set);
    if (is_set) return group;

    MPI_Group members;
    PMPI_Comm_group(comm, &members);
    group = translated(members);
    PMPI_Comm_test_inter(comm, &is_inter);
    if (is_inter) {
        struct group *local = group;
        PMPI_Comm_remote_group(comm, &members);
        group = translated(members);
        group->id += local->id, group->is_inter = 1;
        free(local);
    }
    PMPI_Comm_rank(comm, &group->rank);
    struct group *same = known;
    while (same && same->id != group->id) same = same->next;
    if (same) free(group);
    else group->next = known, same = known = group;
    PMPI_Comm_set_attr(comm, key, same);
    return same;
}

static u64 bytes(long count, MPI_Datatype type)
{
    MPI_Count size = 0;
    if (count > 0 && type != MPI_DATATYPE_NULL) PMPI_Type_size_x(type, &size);
    return size > 0 ? (u64)count * size : 0;
}

static struct operation sending(int count, MPI_Datatype type, int to, int tag, MPI_Comm comm)
{
    return (struct operation){SEND, group_of(comm), to, tag, to == MPI_PROC_NULL ? 0 : bytes(count, type), 0};
}

// Without a communicator, the message was matched by an earlier probe.
static struct operation receiving(int from, MPI_Comm comm)
{
    return (struct operation){RECEIVE, comm == MPI_COMM_NULL ? NULL : group_of(comm), from, 0, 0, 0};
}

static void log_message(const struct call *call, struct operation message, u64 posted)
{
    if (!message.group || message.partner < 0 || message.partner >= message.group->size) return;
    const u64 own = record->rank, other = message.group->world[message.partner];
    const u64 pair = message.role == SEND ? own << 32 | other : other << 32 | own;
    log_event(call, message.role, mix(mix(message.group->id, pair), message.tag), posted);
}

static void log_receipt(const struct call *call, struct operation message, const MPI_Status *status, u64 posted)
{
    message.partner = status->MPI_SOURCE, message.tag = status->MPI_TAG;
    log_message(call, message, posted);
}

// `call` has completed what `site` started at the time `posted`. Only a receive needs its status.
static void complete(const struct call *call, struct operation done, const MPI_Status *status, struct site *site,
                     u64 posted)
{
    site->sent_bytes += done.sent_bytes;
    site->received_bytes += done.received_bytes;
    if (done.role == SEND) {
        log_message(call, done, posted);
    } else if (done.role != RECEIVE) {
        log_event(call, done.role, done.group->id, posted);
    } else if (status && done.partner != MPI_PROC_NULL) {
        MPI_Count received;
        int is_cancelled;
        PMPI_Test_cancelled(status, &is_cancelled);
        if (is_cancelled) return;
        PMPI_Get_elements_x(status, MPI_BYTE, &received);
        if (received > 0) site->received_bytes += received;
        log_receipt(call, done, status, posted);
    }
}

static void complete_now(const struct call *call, struct operation done, const MPI_Status *status)
{
    complete(call, done, status, call->site, call->from);
}

static struct request **bucket_of(MPI_Request handle)
{
    return &requests_by_hash[mix(0, (uintptr_t)handle) % BUCKETS];
}

static struct request **link_to(MPI_Request handle)
{
    struct request **link = bucket_of(handle);
    while (*link && (*link)->handle != handle) link = &(*link)->next;
    return link;
}

static void activate(const struct call *call, struct request *request)
{
    if (!request || request->site) return;
    request->site = call->site, request->posted = call->from;
    active_requests++;
}

// Libraries give one handle to all the sends that finish at once, so a handle may be here many times.
static struct request *remember(struct operation operation, MPI_Request handle, int is_persistent)
{
    struct request *request = spare_requests, **bucket = bucket_of(handle);
    if (request) spare_requests = request->next;
    else if (!(request = malloc(sizeof *request))) abort();
    *request = (struct request){*bucket, handle, operation, is_persistent, NULL, 0};
    return *bucket = request;
}

// Without a status, the program has freed the request.
static void retire(const struct call *call, MPI_Request handle, const MPI_Status *status)
{
    struct request **link = link_to(handle), *request = *link;
    if (!request) return;
    if (request->site) {
        complete(call, request->operation, status, request->site, request->posted);
        request->site = NULL;
        active_requests--;
    }
    if (status && request->is_persistent) return;
    *link = request->next;
    request->next = spare_requests, spare_requests = request;
}

// Completing a request erases its handle, and the program may ask for no statuses.
PER_THREAD MPI_Request *saved_handles;
PER_THREAD MPI_Status *own_statuses;

static void save_handles(int count, const MPI_Request handles[])
{
    PER_THREAD int room;
    if (count > room) {
        saved_handles = realloc(saved_handles, count * sizeof *saved_handles);
        own_statuses = realloc(own_statuses, count * sizeof *own_statuses);
        if (!saved_handles || !own_statuses) abort();
        room = count;
    }
    if (count > 0 && handles) memcpy(saved_handles, handles, count * sizeof *handles);
}

// Retires `count` of the saved handles: those at `indexes`, or else the first.
static void retire_saved(const struct call *call, int count, const int indexes[], const MPI_Status statuses[])
{
    for (int each = 0; each < count; each++) {
        const int index = indexes ? indexes[each] : each;
        if (index >= 0) retire(call, saved_handles[index], &statuses[each]);
    }
}
