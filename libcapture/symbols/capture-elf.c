/* Opens ELF files, and reads and decompresses their sections. */
#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <lzma.h>
#include <unistd.h>
#include <zstd.h>

#include "base/capture-bytes.h"
#include "capture-elf-private.h"

static constexpr size_t MAX_EMBEDDED_SIZE = 256 << 20;
static constexpr uint64_t MAX_COMPRESSION_RATIO = 1032; /* that of DEFLATE */
static constexpr GElf_Word COMPRESSION_ZSTD = 2;

int
capture_open_regular_file (const char *path)
{
  return g_file_test (path, G_FILE_TEST_IS_REGULAR)
             ? open (path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
             : -1;
}

Elf *
capture_elf_begin (int fd)
{
  static gsize is_initialized;
  Elf *elf;

  if (g_once_init_enter (&is_initialized))
    {
      elf_version (EV_CURRENT);
      g_once_init_leave (&is_initialized, 1);
    }

  elf = elf_begin (fd, ELF_C_READ, nullptr);
  if (elf != nullptr && elf_kind (elf) != ELF_K_ELF)
    g_clear_pointer (&elf, elf_end);
  return elf;
}

bool
capture_elf_remove_section_headers (int fd)
{
  Elf64_Ehdr header;

  if (pread (fd, &header, sizeof header, 0) != sizeof header || header.e_ident[EI_CLASS] != ELFCLASS64)
    return false;

  header.e_shoff = 0;
  header.e_shnum = 0;
  header.e_shstrndx = SHN_UNDEF;
  return pwrite (fd, &header, sizeof header, 0) == sizeof header;
}

static CaptureElf *
wrap_elf (Elf *elf, int fd, const char *path)
{
  CaptureElf *self = g_new (CaptureElf, 1);

  *self = (CaptureElf){ elf, fd, g_strdup (path), .buffers = g_ptr_array_new_with_free_func (g_free) };
  if (elf == nullptr)
    g_clear_pointer (&self, capture_elf_free);
  return self;
}

CaptureElf *
capture_elf_new (int fd, const char *path)
{
  return fd >= 0 ? wrap_elf (capture_elf_begin (fd), fd, path) : nullptr;
}

CaptureElf *
capture_elf_open (const char *path, const char *build_id)
{
  g_autoptr (CaptureElf) self = capture_elf_new (capture_open_regular_file (path), path);
  g_autofree char *actual = self != nullptr ? capture_elf_dup_build_id (self) : nullptr;

  return *build_id == '\0' || g_strcmp0 (actual, build_id) == 0 ? g_steal_pointer (&self) : nullptr;
}

void
capture_elf_detach (CaptureElf *self)
{
  if (self == nullptr || self->fd < 0)
    return;

  elf_cntl (self->elf, ELF_C_FDDONE);
  close (self->fd);
  self->fd = -1;
}

void
capture_elf_free (CaptureElf *self)
{
  dwarf_end (self->dwarf);
  elf_end (self->elf);
  if (self->fd >= 0)
    close (self->fd);
  g_ptr_array_unref (self->buffers);
  g_free (self->path);
  g_free (self);
}

char *
capture_format_build_id (const void *bytes, ssize_t size)
{
  GString *text = g_string_new (nullptr);

  for (ssize_t i = 0; i < size; i++)
    g_string_append_printf (text, "%02x", ((const guchar *) bytes)[i]);

  return g_string_free (text, false);
}

char *
capture_elf_dup_build_id (CaptureElf *self)
{
  const void *bytes = nullptr;
  ssize_t size = dwelf_elf_gnu_build_id (self->elf, &bytes);

  return capture_format_build_id (bytes, size);
}

/* Returns "" for a section without contents. */
static const char *
get_section_name (CaptureElf *self, Elf_Scn *section, GElf_Shdr *header)
{
  const char *name = nullptr;
  size_t names_index;

  if (gelf_getshdr (section, header) != nullptr && header->sh_type != SHT_NOBITS &&
      elf_getshdrstrndx (self->elf, &names_index) == 0)
    name = elf_strptr (self->elf, names_index, header->sh_name);

  return name != nullptr ? name : "";
}

Elf_Scn *
capture_elf_find_section (CaptureElf *self, const char *name)
{
  GElf_Shdr header;

  for (Elf_Scn *section = nullptr; (section = elf_nextscn (self->elf, section)) != nullptr;)
    if (g_str_equal (get_section_name (self, section, &header), name))
      return section;

  return nullptr;
}

bool
capture_elf_has_debug_info (CaptureElf *self)
{
  return capture_elf_find_section (self, ".debug_info") != nullptr ||
         capture_elf_find_section (self, ".zdebug_info") != nullptr;
}

CaptureElf *
capture_elf_open_embedded (CaptureElf *self)
{
  Elf_Data *data = elf_getdata (capture_elf_find_section (self, ".gnu_debugdata"), nullptr);
  g_auto (CaptureBuffer) image = {};
  lzma_stream stream = LZMA_STREAM_INIT;
  lzma_ret status = LZMA_OK;
  CaptureElf *embedded;

  if (data == nullptr || lzma_stream_decoder (&stream, MAX_EMBEDDED_SIZE, 0) != LZMA_OK)
    return nullptr;

  stream.next_in = data->d_buf;
  stream.avail_in = data->d_size;
  while (status == LZMA_OK && image.size < MAX_EMBEDDED_SIZE)
    {
      stream.avail_out = 1 << 16;
      stream.next_out = capture_buffer_reserve (&image, stream.avail_out);
      status = lzma_code (&stream, LZMA_FINISH);
      image.size = (size_t) stream.total_out;
    }
  lzma_end (&stream);

  embedded = status == LZMA_STREAM_END
                 ? wrap_elf (elf_memory ((char *) image.data, image.size), -1, self->path)
                 : nullptr;
  if (embedded != nullptr)
    g_ptr_array_add (embedded->buffers, g_steal_pointer (&image.data));
  return embedded;
}

/* libdw would use zlib, which takes three times as long as libdeflate. */
static bool
decompress_section (CaptureElf *self, Elf_Scn *section)
{
  size_t header_size = gelf_fsize (self->elf, ELF_T_CHDR, 1, EV_CURRENT);
  Elf_Data *data = elf_getdata (section, nullptr);
  g_autofree void *output = nullptr;
  bool is_decompressed = false;
  GElf_Chdr header;
  const char *input;
  size_t size;

  if (data == nullptr || data->d_size < header_size || gelf_getchdr (section, &header) == nullptr ||
      header.ch_size / MAX_COMPRESSION_RATIO > data->d_size || header.ch_size > G_MAXSSIZE ||
      (output = g_try_malloc ((size_t) header.ch_size)) == nullptr)
    return false;

  input = (const char *) data->d_buf + header_size;
  size = (size_t) header.ch_size;
  if (header.ch_type == COMPRESSION_ZSTD)
    is_decompressed = ZSTD_decompress (output, size, input, data->d_size - header_size) == size;
  else if (header.ch_type == ELFCOMPRESS_ZLIB)
    {
      struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor ();

      is_decompressed = decompressor != nullptr &&
                        libdeflate_zlib_decompress (decompressor, input, data->d_size - header_size, output,
                                                    size, nullptr) == LIBDEFLATE_SUCCESS;
      libdeflate_free_decompressor (decompressor);
    }
  if (!is_decompressed)
    return false;

  data->d_buf = output;
  data->d_size = size;
  data->d_type = ELF_T_BYTE;
  g_ptr_array_add (self->buffers, g_steal_pointer (&output));
  return true;
}

/* libdw 0.188 reads beyond a string section whose last string is unterminated. */
static void
terminate_strings (Elf_Scn *section)
{
  Elf_Data *data = elf_getdata (section, nullptr);

  if (data != nullptr && data->d_buf != nullptr && data->d_size > 0)
    ((char *) data->d_buf)[data->d_size - 1] = '\0';
}

/* libdw reads every debug section at once, so those that are not needed are marked as empty. */
Dwarf *
capture_elf_load_dwarf (CaptureElf *self, bool is_for_frames)
{
  static const char *const source_sections[] = { "info",     "abbrev",   "aranges",     "line",
                                                 "line_str", "str",      "str_offsets", "addr",
                                                 "ranges",   "rnglists", nullptr };
  GElf_Shdr header;

  for (Elf_Scn *section = nullptr; (section = elf_nextscn (self->elf, section)) != nullptr;)
    {
      const char *name = get_section_name (self, section, &header);
      const char *suffix;

      if (!g_str_has_prefix (name, ".debug_") && !g_str_has_prefix (name, ".zdebug_"))
        continue;

      suffix = strchr (name, '_') + 1;
      if (!(is_for_frames ? g_str_equal (suffix, "frame") : g_strv_contains (source_sections, suffix)) ||
          ((header.sh_flags & SHF_COMPRESSED) != 0 && !decompress_section (self, section)))
        header.sh_type = SHT_NOBITS;

      header.sh_flags &= ~(GElf_Xword) SHF_COMPRESSED;
      gelf_update_shdr (section, &header);
      if (header.sh_type != SHT_NOBITS && g_str_has_prefix (name, ".debug_") &&
          g_str_has_suffix (name, "str"))
        terminate_strings (section);
    }

  self->dwarf = dwarf_begin_elf (self->elf, DWARF_C_READ, nullptr);
  return self->dwarf;
}

/* Reads a number with a DW_EH_PE encoding of fixed size, in the collector's byte order. */
static uint64_t
read_encoded (CaptureCursor *cursor, uint8_t encoding, size_t pointer_size)
{
  uint8_t format = encoding & 7;
  size_t size = format == DW_EH_PE_absptr   ? pointer_size
                : format == DW_EH_PE_udata4 ? 4
                : format == DW_EH_PE_udata8 ? 8
                                            : 0;
  uint64_t wide;
  uint32_t narrow;

  if (size == 0 || capture_cursor_get_remaining (cursor) < size)
    return capture_cursor_fail (cursor);

  memcpy (size == 8 ? (void *) &wide : (void *) &narrow, cursor->at, size);
  cursor->at += size;
  if (size == 8)
    return wide;
  return (encoding & DW_EH_PE_signed) != 0 ? (uint64_t) (int32_t) narrow : narrow;
}

static uint8_t
get_address_encoding (const Dwarf_CIE *cie, size_t pointer_size)
{
  CaptureCursor cursor = capture_cursor (cie->augmentation_data, cie->augmentation_data_size);

  for (const char *letter = cie->augmentation; *letter != '\0' && cursor.at != cursor.end; letter++)
    if (*letter == 'R')
      return *cursor.at;
    else if (*letter == 'L')
      cursor.at++;
    else if (*letter == 'P')
      {
        uint8_t encoding = *cursor.at++;

        read_encoded (&cursor, encoding, pointer_size);
      }

  return DW_EH_PE_absptr;
}

/* In a file without section headers, .eh_frame is found through the pointer in .eh_frame_hdr. */
static Elf_Data *
read_eh_frame (CaptureElf *self, uint64_t *address)
{
  Elf_Scn *section = capture_elf_find_section (self, ".eh_frame");
  GElf_Shdr header;
  GElf_Phdr segment;

  if (section != nullptr && gelf_getshdr (section, &header) != nullptr)
    {
      *address = header.sh_addr;
      return elf_rawdata (section, nullptr);
    }

  *address = 0;
  for (int i = 0; gelf_getphdr (self->elf, i, &segment) != nullptr; i++)
    if (segment.p_type == PT_GNU_EH_FRAME)
      {
        Elf_Data *data = elf_getdata_rawchunk (self->elf, (int64_t) segment.p_offset, 8, ELF_T_BYTE);
        const uint8_t *bytes = data != nullptr ? data->d_buf : nullptr;

        if (bytes != nullptr && bytes[1] == (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
          *address =
              segment.p_vaddr + 4 + read_encoded (&(CaptureCursor){ bytes + 4, bytes + 8 }, bytes[1], 4);
      }

  for (int i = 0; *address != 0 && gelf_getphdr (self->elf, i, &segment) != nullptr; i++)
    if (segment.p_type == PT_LOAD && *address - segment.p_vaddr < segment.p_filesz)
      return elf_getdata_rawchunk (self->elf, (int64_t) (segment.p_offset + *address - segment.p_vaddr),
                                   (size_t) (segment.p_vaddr + segment.p_filesz - *address), ELF_T_BYTE);

  return nullptr;
}

GArray *
capture_elf_read_function_ranges (CaptureElf *self)
{
  GArray *ranges = g_array_new (false, false, sizeof (CaptureAddressRange));
  const guchar *identification = (const guchar *) elf_getident (self->elf, nullptr);
  size_t pointer_size = gelf_getclass (self->elf) == ELFCLASS64 ? 8 : 4;
  uint64_t section_address;
  Elf_Data *data = read_eh_frame (self, &section_address);
  Dwarf_Off cie_offset = (Dwarf_Off) -1;
  uint8_t encoding = DW_EH_PE_omit;
  Dwarf_CFI_Entry entry;

  for (Dwarf_Off offset = 0;
       data != nullptr && dwarf_next_cfi (identification, data, true, offset, &offset, &entry) == 0;)
    {
      CaptureAddressRange range;
      CaptureCursor cursor;
      Dwarf_CFI_Entry cie;
      Dwarf_Off next;

      if (dwarf_cfi_cie_p (&entry))
        continue;

      if (entry.fde.CIE_pointer != cie_offset)
        {
          cie_offset = entry.fde.CIE_pointer;
          encoding = cie_offset < data->d_size &&
                             dwarf_next_cfi (identification, data, true, cie_offset, &next, &cie) == 0 &&
                             dwarf_cfi_cie_p (&cie)
                         ? get_address_encoding (&cie.cie, pointer_size)
                         : DW_EH_PE_omit;
        }

      cursor = (CaptureCursor){ entry.fde.start, entry.fde.end };
      range.start = read_encoded (&cursor, encoding, pointer_size);
      if ((encoding & 0x70) == DW_EH_PE_pcrel)
        range.start += section_address + (uint64_t) (entry.fde.start - (const uint8_t *) data->d_buf);
      range.end = range.start + read_encoded (&cursor, encoding, pointer_size);
      if (!cursor.bad && range.end > range.start)
        g_array_append_val (ranges, range);
    }

  g_array_sort (ranges, capture_address_range_compare);
  return ranges;
}

int
capture_address_range_compare (gconstpointer a, gconstpointer b)
{
  const CaptureAddressRange *x = a;
  const CaptureAddressRange *y = b;

  return (x->start > y->start) - (x->start < y->start);
}

void *
capture_address_ranges_find_preceding (GArray *ranges, uint64_t address)
{
  size_t element_size = g_array_get_element_size (ranges);
  CaptureAddressRange *found = nullptr;

  for (guint low = 0, high = ranges->len; low < high;)
    {
      guint middle = low + (high - low) / 2;
      CaptureAddressRange *range = (void *) (ranges->data + middle * element_size);

      if (range->start <= address)
        {
          found = range;
          low = middle + 1;
        }
      else
        high = middle;
    }

  return found;
}

void *
capture_address_ranges_find (GArray *ranges, uint64_t address)
{
  CaptureAddressRange *range = capture_address_ranges_find_preceding (ranges, address);

  return range != nullptr && address < range->end ? range : nullptr;
}
