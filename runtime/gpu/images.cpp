#include "runtime/gpu/images.hpp"

#include <elf.h>
#include <lz4.h>
#include <zstd.h>

#include <cstring>
#include <filesystem>
#include <map>
#include <span>

#include "core/util/error.hpp"
#include "core/util/files.hpp"

namespace kerncheck::runtime {
namespace {

constexpr uint32_t kWrapperMagic = 0x466243b1, kFatbinMagic = 0xba55ed50;
constexpr uintmax_t kMaxCachedMib = 256;

struct FatbinWrapper {
  uint32_t magic, version;
  const void* fatbin;
  const void* const* linked;  // In version 2: the fatbins that were linked, up to a null.
};

struct FatbinHeader {
  uint32_t magic;
  uint16_t version, header_bytes;
  uint64_t bytes;
};

struct FatbinEntry {
  static constexpr uint16_t kPtx = 1, kCubin = 2;
  static constexpr uint64_t kLz4 = 0x2000, kZstd = 0x8000;

  uint16_t kind, version;
  uint32_t header_bytes;
  uint64_t padded_bytes;
  uint32_t packed_bytes, unused, isa, arch;
  uint64_t name, flags, more, unpacked_bytes;
};

template <class T>
T read_at(const void* bytes, uint64_t offset = 0) {
  T value;
  std::memcpy(&value, static_cast<const char*>(bytes) + offset, sizeof value);
  return value;
}

std::string unpack_ptx(const char* start) {
  const auto entry = read_at<FatbinEntry>(start);
  const char* payload = start + entry.header_bytes;
  std::string text(entry.unpacked_bytes, '\0');
  bool is_whole = true;
  if ((entry.flags & FatbinEntry::kZstd) != 0) {
    is_whole =
        ZSTD_decompress(text.data(), text.size(), payload, entry.packed_bytes) == text.size();
  } else if ((entry.flags & FatbinEntry::kLz4) != 0) {
    is_whole = LZ4_decompress_safe(payload, text.data(), static_cast<int>(entry.packed_bytes),
                                   static_cast<int>(text.size())) > 0;
  } else {
    text.assign(payload, entry.padded_bytes);
  }
  if (!is_whole)
    throw Unsupported(
        "a fatbin's PTX cannot be unpacked; rebuild with nvcc -Xfatbin -compress=false");
  text.resize(std::strlen(text.c_str()));
  return text;
}

std::span<const Elf64_Shdr> sections_of(const void* cubin) {
  const auto header = read_at<Elf64_Ehdr>(cubin);
  return {reinterpret_cast<const Elf64_Shdr*>(static_cast<const char*>(cubin) + header.e_shoff),
          header.e_shnum};
}

}  // namespace

bool is_fatbin(const void* image) {
  return read_at<uint32_t>(image) == kWrapperMagic || read_at<uint32_t>(image) == kFatbinMagic;
}

bool is_cubin(const void* image) { return std::memcmp(image, ELFMAG, SELFMAG) == 0; }

std::vector<std::string> ptx_in_fatbin(const void* image, int arch) {
  if (read_at<uint32_t>(image) == kWrapperMagic) {
    const auto wrapper = read_at<FatbinWrapper>(image);
    std::vector<std::string> texts = ptx_in_fatbin(wrapper.fatbin, arch);
    for (const void* const* linked = wrapper.linked; wrapper.version == 2 && linked && *linked;
         ++linked)
      std::ranges::move(ptx_in_fatbin(*linked, arch), std::back_inserter(texts));
    return texts;
  }
  const auto header = read_at<FatbinHeader>(image);
  if (header.magic != kFatbinMagic) return {};
  const char* at = static_cast<const char*>(image) + header.header_bytes;
  std::map<int, const char*> ptx;  // By architecture.
  bool has_machine_code = false;
  for (const char* end = at + header.bytes; at < end;) {
    const auto entry = read_at<FatbinEntry>(at);
    const auto own = static_cast<int>(entry.arch);
    if (entry.kind == FatbinEntry::kPtx) ptx[own] = at;
    has_machine_code |= entry.kind == FatbinEntry::kCubin && own / 10 == arch / 10 && own <= arch;
    at += entry.header_bytes + entry.padded_bytes;
  }
  const auto later = ptx.upper_bound(arch);
  if (later != ptx.begin()) return {unpack_ptx(std::prev(later)->second)};
  if (later != ptx.end() && has_machine_code) return {unpack_ptx(later->second)};
  return {};
}

std::string_view whole_cubin(const void* image) {
  const auto header = read_at<Elf64_Ehdr>(image);
  return {static_cast<const char*>(image),
          std::max(header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr),
                   header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr))};
}

std::optional<int> registers_in_cubin(std::string_view cubin) {
  // An attribute of the section .nv.info: its format, its number and its size. A symbol and the
  // count follow.
  constexpr std::string_view kRegisterCount("\x04\x2f\x08\x00", 4);
  const auto sections = sections_of(cubin.data());
  const char* names =
      cubin.data() + sections[read_at<Elf64_Ehdr>(cubin.data()).e_shstrndx].sh_offset;
  std::optional<int> most;
  for (const Elf64_Shdr& section : sections) {
    if (std::string_view(names + section.sh_name) != ".nv.info") continue;
    const std::string_view attributes = cubin.substr(section.sh_offset, section.sh_size);
    for (size_t at = 0; at + 12 <= attributes.size(); at += 4) {
      if (attributes.substr(at, 4) == kRegisterCount)
        most = std::max(most.value_or(0), read_at<int>(attributes.data(), at + 8));
    }
  }
  return most;
}

std::string ptx_in_tritons_cache(std::string_view cubin, const std::string& kernel) {
  namespace fs = std::filesystem;
  // Triton cuts the names of its files to this length.
  constexpr size_t kMaxName = 150;
  const char* cache = std::getenv("TRITON_CACHE_DIR");
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(cache ? cache : "", ignored)) {
    const fs::path& folder = entry.path();
    const std::string stem = folder / kernel.substr(0, kMaxName);
    if (fs::file_size(stem + ".cubin", ignored) >= cubin.size() && !ignored &&
        fs::exists(stem + ".ptx") && read_file(stem + ".cubin", kMaxCachedMib).starts_with(cubin))
      return read_file(stem + ".ptx", kMaxCachedMib);
  }
  return "";
}

}  // namespace kerncheck::runtime
