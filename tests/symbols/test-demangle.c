/* Tests the three forms of a demangled name, on symbols that GCC 16 emits. */
#include "symbols/capture-demangle.h"

typedef struct
{
  const char *test_name;
  const char *symbol;
  const char *expected_name;
  const char *expected_bare;
  const char *expected_full; /* nullptr if it is the same as @expected_name */
} TestCase;

static const TestCase test_cases[] = {
  { "c-function", "parse", "parse", "parse" },
  { "clone-suffix", "_ZL5parsev.lto_priv.0", "parse()", "parse" },
  { "symbol-version", "memcpy@GLIBC_2.14", "memcpy", "memcpy" },
  { "return-type", "_ZN3geo5twiceIiEET_S1_", "geo::twice<int>(int)", "geo::twice<int>",
    "int geo::twice<int>(int)" },
  { "function-pointer-return-type", "_Z1fIiEPFvcET_", "f<int>(int)", "f<int>", "void (*f<int>(int))(char)" },
  { "conversion-operator", "_ZN1AcviEv", "A::operator int()", "A::operator int" },
  { "lambda-in-ref-qualified-method", "_ZZNO1S3getEvENKUliE_clEi",
    "S::get() &&::{lambda(int)#1}::operator()(int) const", "S::get() &&::{lambda(int)#1}::operator()" },
  { "template-constraint", "_Z6encodeIiQgtstT_Li1EES0_S0_", "encode<int>(int) requires ((sizeof (int))>(1))",
    "encode<int>", "int encode<int>(int) requires ((sizeof (int))>(1))" },
  { "trailing-constraint", "_Z1fIiET_S0_Q1CIS0_E", "f<int>(int) requires C<int>", "f<int>",
    "int f<int>(int) requires C<int>" },
  { "coroutine-body", "_Z3jobP13_Z3jobv.Frame.actor", "job(_Z3jobv.Frame*) [clone .actor]", "job" },

  /* The demangler rejects these. */
  { "unreadable-trailing-constraint", "_ZNK1AIiE4sizeEvQ8copyableIT_E",
    "A<int>::size() const [Q8copyableIT_E]", "A<int>::size", "_ZNK1AIiE4sizeEvQ8copyableIT_E" },
  { "unreadable-template-constraint", "_Z7measureIiQrQT__Xcldtfp_4sizeEEEiS0_",
    "measure<int> [QrQT__Xcldtfp_4sizeEEEiS0_]", "measure<int>", "_Z7measureIiQrQT__Xcldtfp_4sizeEEEiS0_" },
  { "unreadable-constrained-parameter", "_ZSt9bit_widthITkSt18__unsigned_integerjEiT_",
    "std::bit_width [ITkSt18__unsigned_integerjEiT_]", "std::bit_width",
    "_ZSt9bit_widthITkSt18__unsigned_integerjEiT_" },
  { "q-in-identifier", "_ZNK1AIiE4getQEvQ8copyableIT_E", "A<int>::getQ() const [Q8copyableIT_E]",
    "A<int>::getQ", "_ZNK1AIiE4getQEvQ8copyableIT_E" },
  { "invalid-symbol", "_Z9x", "_Z9x", "_Z9x" },
  { "empty-encoding", "_Z", "_Z", "_Z" },
};

static void
test_demangle_symbol (gconstpointer data)
{
  const TestCase *test_case = data;
  g_auto (CaptureDemangledName) names = capture_demangle_symbol (test_case->symbol);

  g_assert_cmpstr (names.name, ==, test_case->expected_name);
  g_assert_cmpstr (names.bare, ==, test_case->expected_bare);
  g_assert_cmpstr (names.full, ==,
                   test_case->expected_full != nullptr ? test_case->expected_full : test_case->expected_name);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);
  for (guint i = 0; i < G_N_ELEMENTS (test_cases); i++)
    {
      g_autofree char *path = g_strconcat ("/demangle/", test_cases[i].test_name, nullptr);

      g_test_add_data_func (path, &test_cases[i], test_demangle_symbol);
    }

  return g_test_run ();
}
