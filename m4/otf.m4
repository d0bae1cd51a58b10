dnl The library of OTF 1, which has no pkg-config file.
AC_DEFUN([RANKMON_OTF], [
have_OTF=off
AS_IF([test "$have_COMMAND" = on],
      [AC_CHECK_LIB([open-trace-format], [OTF_Reader_open],
                    [have_OTF=on; OTF_LIBS=-lopen-trace-format
                     AC_DEFINE([HAVE_OTF], [1], [Built with OTF 1])],
                    [have_OTF="off (install libopen-trace-format-dev)"])])
AC_SUBST([OTF_LIBS])
AM_CONDITIONAL([HAVE_OTF], [test "$have_OTF" = on])])
