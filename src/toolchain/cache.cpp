#include "toolchain/cache.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <fstream>
#include <limits>

#include "support/errors.h"
#include "toolchain/digest.h"

namespace kvet::toolchain {
namespace {

constexpr const char* kLayout = "v1";
constexpr const char* kManifest = "manifest";
constexpr std::uint64_t kDefaultLimitMib = 4096;
constexpr std::uint64_t kAlwaysReadBelow = 16 << 20;
// A compiler or a worker may be about to open an entry that was handed out this recently.
constexpr std::chrono::minutes kInUse{10};

struct Record {
  std::uint64_t bytes = 0;
  std::string digest;
  std::string name;
};

std::vector<Record> manifest_of(const fs::path& entry) {
  std::vector<Record> records;
  std::ifstream manifest(entry / kManifest);
  std::size_t count = 0;
  manifest >> count;
  for (Record record; manifest >> record.bytes >> record.digest >> record.name;) {
    records.push_back(record);
  }
  if (records.size() != count) records.clear();
  return records;
}

bool matches_manifest(const fs::path& entry, std::uint64_t read_below) {
  const std::vector<Record> records = manifest_of(entry);
  return !records.empty() && std::ranges::all_of(records, [&](const Record& record) {
    std::error_code absent;
    return fs::file_size(entry / record.name, absent) == record.bytes &&
           (record.bytes >= read_below || digest_of_file(entry / record.name) == record.digest);
  });
}

bool mark_used(const fs::path& entry) {
  std::error_code absent;
  fs::last_write_time(entry, fs::file_time_type::clock::now(), absent);
  return matches_manifest(entry, kAlwaysReadBelow);
}

FileDescriptor lock(const fs::path& path) {
  FileDescriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0644));
  if (!file) throw_errno("cannot open " + path.string());
  wait_for_lock(file, LOCK_EX);
  return file;
}

}  // namespace

Cache::Cache(const fs::path& root, std::uint64_t byte_limit)
    : entries_(root / kLayout / "entries"),
      locks_(root / kLayout / "locks"),
      work_(root / kLayout / "work"),
      byte_limit_(byte_limit) {
  for (const fs::path& folder : {entries_, locks_, work_}) {
    std::error_code error;
    fs::create_directories(folder, error);
    if (error) {
      throw EnvironmentError(
          fmt::format("cannot make the cache folder {}: {}; set KVET_CACHE to a writable folder",
                      folder.string(), error.message()));
    }
  }
  Workspace::sweep(work_);
}

std::uint64_t Cache::configured_limit() {
  const auto chosen = environment_variable("KVET_CACHE_MIB");
  if (!chosen) return kDefaultLimitMib << 20;
  const int mebibytes = leading_number(*chosen);
  if (mebibytes <= 0 || std::to_string(mebibytes) != *chosen) {
    throw InputError(fmt::format("KVET_CACHE_MIB must be a positive number, not '{}'", *chosen));
  }
  return static_cast<std::uint64_t>(mebibytes) << 20;
}

Cache::Entry Cache::obtain(const Key& key, const Maker& make) const {
  const std::string digest = digest_of(key.inputs);
  const fs::path entry = entries_ / fmt::format("{}-{}", key.kind, digest.substr(0, 32));
  if (mark_used(entry)) return {entry};

  // Keys share a bounded set of lock files, because removing one would race with taking it.
  const FileDescriptor held = lock(locks_ / fmt::format("{}-{}", key.kind, digest.substr(0, 2)));
  if (mark_used(entry)) return {entry};
  discard(entry);
  const Workspace folder = workspace();
  publish(folder, make(folder), entry);
  evict();
  return {entry, true};
}

fs::path Cache::snapshot(const std::string& kind, const fs::path& folder) const {
  const auto copy = [&](const Workspace& into) {
    std::vector<fs::path> files = files_below(folder);
    if (files.empty()) throw EnvironmentError(folder.string() + " is missing: reinstall kvet");
    for (const fs::path& file : files) {
      fs::create_directories((into.path() / file).parent_path());
      into.write(file, read_file(folder / file));
    }
    return files;
  };
  return obtain({kind, {digest_of_folder(folder)}}, copy).folder;
}

void Cache::publish(const Workspace& from, const std::vector<fs::path>& files,
                    const fs::path& entry) const {
  const Workspace staging = workspace();
  const fs::path staged = staging.path() / "entry";
  std::string manifest = fmt::format("{}\n", files.size());
  for (const fs::path& file : files) {
    if (!from.has_file(file)) {
      throw EnvironmentError(fmt::format("the build left no plain file named {}", file.string()));
    }
    fs::create_directories((staged / file).parent_path());
    fs::rename(from.path() / file, staged / file);
    manifest += fmt::format("{} {} {}\n", fs::file_size(staged / file),
                            digest_of_file(staged / file), file.string());
  }
  write_file(staged / kManifest, manifest);
  fs::rename(staged, entry);
}

bool Cache::is_intact(const fs::path& entry) {
  return matches_manifest(entry, std::numeric_limits<std::uint64_t>::max());
}

void Cache::discard(const fs::path& entry) const {
  std::error_code absent;
  fs::rename(entry, workspace().path() / "discarded", absent);
}

void Cache::evict() const {
  struct Usage {
    fs::file_time_type used;
    std::uint64_t bytes = 0;
    fs::path entry;
  };
  std::vector<Usage> usages;
  std::uint64_t total = 0;
  std::error_code gone;
  for (const auto& entry : fs::directory_iterator(entries_)) {
    Usage usage{.used = entry.last_write_time(gone), .entry = entry.path()};
    if (gone) continue;
    for (const Record& record : manifest_of(entry)) usage.bytes += record.bytes;
    total += usage.bytes;
    usages.push_back(std::move(usage));
  }
  std::ranges::sort(usages, {}, &Usage::used);
  const auto recent = fs::file_time_type::clock::now() - kInUse;
  for (const Usage& usage : usages) {
    if (total <= byte_limit_ || usage.used > recent) break;
    if (fs::last_write_time(usage.entry, gone) > recent) continue;
    discard(usage.entry);
    total -= usage.bytes;
  }
}

}  // namespace kvet::toolchain
