"""The names that generated C++ cannot use. The front end refuses them, or the back end renames."""

# Keywords, and the lower-case macros of the C library.
CPP_RESERVED = frozenset(
    """alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr
    constinit continue decltype default delete do double dynamic_cast else enum explicit export
    extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq
    nullptr operator or or_eq private protected public register reinterpret_cast requires return
    short signed sizeof static static_assert static_cast struct switch template this thread_local
    throw true try typedef typeid typename union unsigned using virtual void volatile wchar_t while
    xor xor_eq typeof int64_t size_t uint64_t uint32_t alloca assert assert_perror errno i386
    issubnormal linux math_errhandling offsetof sched_priority setjmp st_atime st_ctime st_mtime
    stderr stdin stdout strdupa strndupa timeradd timerclear timercmp timerisset timersub unix
    va_arg va_copy va_end va_start be16toh be32toh be64toh htobe16 htobe32 htobe64 htole16 htole32
    htole64 le16toh le32toh le64toh""".split()  # noqa: SIM905
)
