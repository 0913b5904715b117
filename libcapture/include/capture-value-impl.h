/* Converts a probe's argument of any type to a CaptureImplValue. Internal: include capture.h instead.
 *
 * CAPTURE_IMPL_MAKE_NUMBER() takes a number, or a pointer as its address. CAPTURE_IMPL_MAKE_VALUE() takes a
 * string too, and CAPTURE_IMPL_MAKE_TEXT() only a string. Each evaluates its argument once. The result refers
 * to a string without copying it, so it must be used within the same full expression. */
#ifndef CAPTURE_VALUE_IMPL_H
#define CAPTURE_VALUE_IMPL_H

CAPTURE_IMPL_INLINE CaptureImplValue
capture_impl_make_integer (uint64_t word, int is_positive)
{
  const uint32_t flags =
      is_positive && word >> 63 != 0 ? CAPTURE_IMPL_VALUE_FLAG (CAPTURE_IMPL_PAYLOAD_IS_UNSIGNED) : 0;
  const CaptureImplValue value = { CAPTURE_IMPL_TYPE_INTEGER, flags, word, 0, CAPTURE_IMPL_NULL, 0 };

  return value;
}

CAPTURE_IMPL_INLINE CaptureImplValue
capture_impl_make_real (double real)
{
  CaptureImplValue value = { CAPTURE_IMPL_TYPE_REAL, 0, 0, 0, CAPTURE_IMPL_NULL, 0 };

  CAPTURE_IMPL_BUILTIN (memcpy) (&value.word, &real, sizeof real);
  return value;
}

CAPTURE_IMPL_INLINE CaptureImplValue
capture_impl_make_text (const char *text, size_t length)
{
  const CaptureImplValue value = { CAPTURE_IMPL_TYPE_TEXT, 0, 0, 0, text, length };

  return value;
}

#if CAPTURE_IMPL_IS_GNU && defined(__SIZEOF_INT128__)
__extension__ typedef unsigned __int128 CaptureImplWideInteger;
#else
typedef uint64_t CaptureImplWideInteger;
#endif

CAPTURE_IMPL_INLINE CaptureImplValue
capture_impl_make_wide_integer (CaptureImplWideInteger integer, int is_positive)
{
  CaptureImplValue value = capture_impl_make_integer (0, 0);

  value.type = CAPTURE_IMPL_TYPE_WIDE_INTEGER;
  value.flags = is_positive ? CAPTURE_IMPL_VALUE_FLAG (CAPTURE_IMPL_PAYLOAD_IS_UNSIGNED) : 0;
  value.word = integer & UINT64_MAX;
  value.high_word = integer >> 32 >> 32 & UINT64_MAX;
  return value;
}

CAPTURE_IMPL_INLINE uint64_t
capture_impl_make_length_word (CaptureImplValue value, uint32_t n_words)
{
  return CAPTURE_IMPL_CAST (uint64_t, value.flags) << 32 | n_words;
}

/* Rounds a real to the nearest int64_t. NaN gives 0. */
CAPTURE_IMPL_INLINE uint64_t
capture_impl_round_number (CaptureImplValue number)
{
  int64_t whole;
  double real;

  if (number.type != CAPTURE_IMPL_TYPE_REAL)
    return number.word;
  if ((number.word & UINT64_MAX >> 1) > UINT64_C (0x7ff) << 52)
    return 0;
  if ((number.word & UINT64_MAX >> 1) >= UINT64_C (0x43e) << 52)
    return (UINT64_MAX >> 1) + (number.word >> 63);

  CAPTURE_IMPL_BUILTIN (memcpy) (&real, &number.word, sizeof real);
  whole = CAPTURE_IMPL_CAST (int64_t, real);
  real -= CAPTURE_IMPL_CAST (double, whole);
  return CAPTURE_IMPL_CAST (uint64_t, whole + CAPTURE_IMPL_CAST (int64_t, real + real));
}

/* A real that is a whole number is the same id as that integer. Other reals, and integers wider than 64 bits,
 * are distinguished by all their bits. */
CAPTURE_IMPL_INLINE uint64_t
capture_impl_get_id (CaptureImplValue number)
{
  if (number.type == CAPTURE_IMPL_TYPE_REAL)
    {
      uint64_t rounded = capture_impl_round_number (number);
      double whole = CAPTURE_IMPL_CAST (double, CAPTURE_IMPL_CAST (int64_t, rounded));

      return capture_impl_make_real (whole).word << 1 == number.word << 1 ? rounded : number.word;
    }

  return number.word ^
         (number.high_word == UINT64_MAX ? 0 : number.high_word * UINT64_C (0x9e3779b97f4a7c15));
}

#ifdef __cplusplus
/* The program may have included this header inside extern "C". */
extern "C++"
{
#include <type_traits>
#include <utility>

  /* Whether Type has data() and size() as std::string has. */
  template <typename Type, typename = void> struct CaptureImplIsString : std::false_type
  {
  };

  template <typename Type>
  struct CaptureImplIsString<
      Type,
      std::enable_if_t<
          std::is_convertible_v<decltype (std::declval<const Type &> ().data ()), const char *> &&
          std::is_convertible_v<decltype (std::declval<const Type &> ().size ()), size_t>>> : std::true_type
  {
  };

  /* Whether Type converts implicitly to one arithmetic type, as std::atomic does. */
  template <typename Type, typename = void> struct CaptureImplIsPromotable : std::false_type
  {
  };

  template <typename Type>
  struct CaptureImplIsPromotable<
      Type,
      std::enable_if_t<std::is_arithmetic_v<decltype (+std::declval<const Type &> ())>>> : std::true_type
  {
  };

  template <typename Type>
  CAPTURE_IMPL_INLINE CaptureImplValue
  capture_impl_make_number (const Type &argument)
  {
    if constexpr (std::is_enum_v<Type>)
      return capture_impl_make_number (static_cast<std::underlying_type_t<Type>> (argument));
    else if constexpr (std::is_pointer_v<Type>)
      return capture_impl_make_integer (reinterpret_cast<uintptr_t> (argument), 1);
    else if constexpr (std::is_class_v<Type> && CaptureImplIsPromotable<Type>::value)
      return capture_impl_make_number (+argument);
    else if constexpr (std::is_class_v<Type>)
      return capture_impl_make_integer (static_cast<uint64_t> (static_cast<int64_t> (argument)), 0);
    else if constexpr (static_cast<Type> (0.5) > static_cast<Type> (0) &&
                       !std::is_same_v<std::remove_cv_t<Type>, bool>)
      return capture_impl_make_real (static_cast<double> (argument));
    else
      {
        const auto integer = +argument;

        if constexpr (sizeof integer > sizeof (uint64_t))
          return capture_impl_make_wide_integer (static_cast<CaptureImplWideInteger> (integer), integer > 0);
        else
          return capture_impl_make_integer (static_cast<uint64_t> (integer), integer > 0);
      }
  }

  template <typename Type>
  CAPTURE_IMPL_INLINE CaptureImplValue
  capture_impl_make_string (const Type &argument)
  {
    if constexpr (std::is_integral_v<Type> || std::is_null_pointer_v<Type>)
      return capture_impl_make_text (nullptr, 0);
    else if constexpr (std::is_array_v<Type> && std::extent_v<Type> > 0)
      return capture_impl_make_text (argument, std::extent_v<Type>);
    else if constexpr (CaptureImplIsString<Type>::value)
      return capture_impl_make_text (argument.size () > 0 ? argument.data () : "", argument.size ());
    else
      return capture_impl_make_text (argument, SIZE_MAX);
  }

  template <typename Type>
  CAPTURE_IMPL_INLINE CaptureImplValue
  capture_impl_make_value (const Type &argument)
  {
    if constexpr (CaptureImplIsString<Type>::value || std::is_convertible_v<const Type &, const char *>)
      return capture_impl_make_string (argument);
    else
      return capture_impl_make_number (argument);
  }
}

#define CAPTURE_IMPL_MAKE_NUMBER(argument) capture_impl_make_number (argument)
#define CAPTURE_IMPL_MAKE_TEXT(argument) capture_impl_make_string (argument)
#define CAPTURE_IMPL_MAKE_VALUE(argument) capture_impl_make_value (argument)
#elif CAPTURE_IMPL_IS_GNU

/* Compilers warn of side effects in the controlling expression of _Generic, but not in a typeof. */
#define CAPTURE_IMPL_POINTER_TO(argument) ((__typeof__ (((void) 0, (argument))) *) 0)

/* Unlike a list of types, a class covers bit-fields, enumerations, _BitInt and _FloatN. The builtin is
 * variadic, so GCC would warn that it promotes a float. */
#define CAPTURE_IMPL_CLASSIFY(argument)                                                                      \
  __builtin_classify_type (*_Generic (CAPTURE_IMPL_POINTER_TO (argument),                                    \
                               float *: (double *) 0,                                                        \
                               default: CAPTURE_IMPL_POINTER_TO (argument)))
#define CAPTURE_IMPL_IS_POINTER(argument) (CAPTURE_IMPL_CLASSIFY (argument) == 5)
#define CAPTURE_IMPL_IS_REAL(argument) (CAPTURE_IMPL_CLASSIFY (argument) == 8)

/* Every branch of a selection must compile, so each replaces an argument of another type by a constant. */
#define CAPTURE_IMPL_AS_REAL(argument) __builtin_choose_expr (CAPTURE_IMPL_IS_REAL (argument), (argument), 0)
#define CAPTURE_IMPL_AS_INTEGER(argument)                                                                    \
  __builtin_choose_expr (CAPTURE_IMPL_IS_REAL (argument), 0,                                                 \
                         __builtin_choose_expr (CAPTURE_IMPL_IS_POINTER (argument),                          \
                                                (uintptr_t) ((void) 0, (argument)), (argument)))

#define CAPTURE_IMPL_MAKE_INTEGER(integer)                                                                   \
  __extension__ ({                                                                                           \
    __auto_type capture_impl_integer = +(integer);                                                           \
    sizeof capture_impl_integer > sizeof (uint64_t)                                                          \
        ? capture_impl_make_wide_integer ((CaptureImplWideInteger) capture_impl_integer,                     \
                                          capture_impl_integer > 0)                                          \
        : capture_impl_make_integer ((uint64_t) capture_impl_integer, capture_impl_integer > 0);             \
  })

#define CAPTURE_IMPL_MAKE_NUMBER(argument)                                                                   \
  __builtin_choose_expr (CAPTURE_IMPL_IS_REAL (argument),                                                    \
                         capture_impl_make_real ((double) +CAPTURE_IMPL_AS_REAL (argument)),                 \
                         CAPTURE_IMPL_MAKE_INTEGER (CAPTURE_IMPL_AS_INTEGER (argument)))

#define CAPTURE_IMPL_MAKE_TEXT(argument) capture_impl_make_text ((argument), SIZE_MAX)

#define CAPTURE_IMPL_IF_TEXT(argument, text, other)                                                          \
  _Generic (CAPTURE_IMPL_POINTER_TO (argument), char **: (text), const char **: (text), default: (other))

#define CAPTURE_IMPL_MAKE_VALUE(argument)                                                                    \
  CAPTURE_IMPL_IF_TEXT (argument, CAPTURE_IMPL_MAKE_TEXT (CAPTURE_IMPL_IF_TEXT (argument, (argument), "")),  \
                        CAPTURE_IMPL_MAKE_NUMBER (argument))
#endif

#endif /* CAPTURE_VALUE_IMPL_H */
