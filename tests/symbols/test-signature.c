/* The names that CAPTURE_FUNCTION() gives, from the signatures of GCC and Clang. */
#include "symbols/capture-signature.h"

static void
test_return_type_is_removed (void)
{
  static const char *const cases[][2] = {
    { "parse", "parse" },
    { "int main(int, char**)", "main" },
    { "Index::Index(int)", "Index::Index(int)" },
    { "virtual Index::~Index()", "Index::~Index()" },
    { "static const char *db::Index::get_name() const &", "db::Index::get_name() const &" },
    { "std::function<void(int)> make(std::pair<int, int>)", "make(std::pair<int, int>)" },
    { "T Map<K, T>::at(K) [with K = int; T = long int]", "Map<K, T>::at(K) [with K = int; T = long int]" },
    { "decltype ((a < b)) less(T, T) [with T = int]", "less(T, T) [with T = int]" },
    { "bool operator<(const Key&, const Key&)", "operator<(const Key&, const Key&)" },
    { "Key::operator unsigned int() const", "Key::operator unsigned int() const" },
    { "void (* get_handler(int))(char)", "get_handler(int)" },
    { "void {anonymous}::flush()", "{anonymous}::flush()" },
    { "void (anonymous namespace)::flush()", "(anonymous namespace)::flush()" },
    { "main()::<lambda(int)> mutable", "main()::<lambda(int)> mutable" },
    { "<lambda(int, int)>", "<lambda(int, int)>" },
    { "void (((<", "void (((<" },
  };

  for (size_t i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autofree char *name = capture_signature_get_name (cases[i][0]);

      g_assert_cmpstr (name, ==, cases[i][1]);
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, nullptr);
  g_test_add_func ("/signature/return-type-is-removed", test_return_type_is_removed);

  return g_test_run ();
}
