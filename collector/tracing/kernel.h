/* The little that trace.bpf.c needs from the kernel, so that it builds with no headers.
 * Structures list only the fields in use: libbpf finds their offsets in the running kernel. */

typedef unsigned char u8;
typedef unsigned short u16;
typedef short s16;
typedef unsigned int u32;
typedef unsigned long long u64;

#define SEC(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))
#define RELOCATED __attribute__((preserve_access_index))

/* libbpf reads a map's attributes from the types of these members. */
#define NUMBER(name, number) int (*name)[number]
#define MAP(kind, entries, value_type)                                                             \
	struct {                                                                                   \
		NUMBER(type, kind);                                                                \
		NUMBER(max_entries, entries);                                                      \
		u32 *key;                                                                          \
		value_type *value;                                                                 \
	}
#define RING(size_bytes)                                                                           \
	struct {                                                                                   \
		NUMBER(type, MAP_RINGBUF);                                                         \
		NUMBER(max_entries, size_bytes);                                                   \
	}

enum { MAP_HASH = 1, MAP_ARRAY = 2, MAP_PERF_EVENTS = 4, MAP_PER_CPU = 6, MAP_RINGBUF = 27 };
enum { NO_WAKEUP = 1, FORCE_WAKEUP = 2 };

struct perf_value {
	u64 count, enabled_ns, running_ns;
};

static void *(*const map_lookup)(void *map, const void *key) = (void *)1;
static u64 (*const now_ns)(void) = (void *)5;
static u32 (*const this_cpu)(void) = (void *)8;
static long (*const perf_read)(void *map, u64 index, struct perf_value *to, u32 size) = (void *)55;
static long (*const read_kernel)(void *to, u32 size, const void *from) = (void *)113;
static void *(*const ring_reserve)(void *ring, u64 size, u64 flags) = (void *)131;
static void (*const ring_submit)(void *record, u64 flags) = (void *)132;

struct ns_common {
	unsigned int inum;
} RELOCATED;

struct net {
	struct ns_common ns;
} RELOCATED;

typedef struct {
	struct net *net;
} RELOCATED possible_net_t;

struct net_device {
	int ifindex;
	unsigned int mtu;
	possible_net_t nd_net;
} RELOCATED;

struct napi_struct {
	struct net_device *dev;
} RELOCATED;

struct sk_buff {
	struct net_device *dev;
	unsigned int len;
	u16 queue_mapping;
	u16 transport_header;
	unsigned int end;
	unsigned char *head, *data;
} RELOCATED;

struct skb_shared_info {
	unsigned short gso_segs;
	unsigned int gso_type;
} RELOCATED;

enum { GSO_TCP4 = 1 << 0, GSO_TCP6 = 1 << 4 };

struct task_struct {
	char comm[16];
} RELOCATED;
