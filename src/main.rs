/// glibc's allocator would keep all that the first load or a wave of proxies took.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

// SAFETY: jemalloc declares this symbol weakly, as a pointer to a C string of options.
#[unsafe(export_name = "_rjem_malloc_conf")]
static ALLOCATOR_OPTIONS: &[u8; 52] = b"dirty_decay_ms:1000,narenas:1,cache_oblivious:false\0";

fn main() -> std::process::ExitCode {
    chancery::run()
}
