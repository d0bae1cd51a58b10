AC_PREREQ([2.69])
AC_INIT([rankmon], [0.1.0])
AC_CONFIG_SRCDIR([lib/base/limits.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.15 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])],
              [], [enable_werror=no])
WARN_CFLAGS="-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla"
RANKMON_INITIALIZER_WARNING
AS_IF([test "$enable_werror" = yes], [WARN_CFLAGS="$WARN_CFLAGS -Werror"])
AC_SUBST([WARN_CFLAGS])

AC_ARG_ENABLE([sanitizers],
              [AS_HELP_STRING([--enable-sanitizers], [build with AddressSanitizer and UBSan])],
              [], [enable_sanitizers=no])
AS_IF([test "$enable_sanitizers" = yes],
      [SANITIZER_FLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all"])
AC_SUBST([SANITIZER_FLAGS])

dnl The daemon is always built. The command starts the collector and preloads the agent.
RANKMON_PART([agent], [AGENT], [the libraries and programs that run inside a job])
RANKMON_PART([collector], [COLLECTOR], [rankmon-collector])
AS_IF([test "$have_AGENT" = off || test "$have_COLLECTOR" = off],
      [AS_IF([test "$enable_command" = yes],
             [AC_MSG_ERROR([the command needs the agent and the collector; do not disable them])])
       enable_command=no])
RANKMON_PART([command], [COMMAND], [the rankmon command])

RANKMON_NEED([SYSTEMD], [libsystemd], [libsystemd-dev], [systemd-devel])
RANKMON_PROCPS
RANKMON_NEED([INIH], [inih], [libinih-dev], [inih-devel])
RANKMON_NEED([ZLIB], [zlib], [zlib1g-dev], [zlib-devel])
RANKMON_NEED([GNUTLS], [gnutls >= 3.6.5], [libgnutls28-dev], [gnutls-devel])
AC_CHECK_HEADER([perfmon/pfmlib_perf_event.h], [],
                [RANKMON_MISSING([libpfm4], [libpfm4-dev], [libpfm-devel])])
AC_SEARCH_LIBS([dlopen], [dl])

AS_IF([test "$have_AGENT" = on], [
    RANKMON_NEED([DW], [libdw], [libdw-dev], [elfutils-devel])])
RANKMON_WANT([OPENMPI], [ompi-c], [libopenmpi-dev], [AGENT])
RANKMON_WANT([MPICH], [mpich], [libmpich-dev], [AGENT])
RANKMON_AGENT

AS_IF([test "$have_COLLECTOR" = on], [
    RANKMON_NEED([ZSTD], [libzstd], [libzstd-dev], [libzstd-devel])
    RANKMON_NEED([SNAPPY], [snappy], [libsnappy-dev], [snappy-devel])
    RANKMON_NEED([SQLITE], [sqlite3 >= 3.25], [libsqlite3-dev], [sqlite-devel])
    RANKMON_NEED([JANSSON], [jansson], [libjansson-dev], [jansson-devel])
    RANKMON_NEED([MHD], [libmicrohttpd >= 0.9.71], [libmicrohttpd-dev], [libmicrohttpd-devel])
    RANKMON_NEED([CURL], [libcurl], [libcurl4-gnutls-dev], [libcurl-devel])])
RANKMON_WANT([MUNGE], [munge], [libmunge-dev], [COLLECTOR])

AS_IF([test "$have_COMMAND" = on], [
    RANKMON_NEED([OTF2], [otf2 >= 3.0], [libotf2-trace-dev], [otf2-devel])])
RANKMON_OTF

RANKMON_WANT([CMOCKA], [cmocka], [libcmocka-dev])
RANKMON_BPF

AC_ARG_WITH([systemdsystemunitdir],
            [AS_HELP_STRING([--with-systemdsystemunitdir=DIR],
                            [where the units go @<:@PREFIX/lib/systemd/system@:>@])],
            [], [with_systemdsystemunitdir='${prefix}/lib/systemd/system'])
AS_CASE([$with_systemdsystemunitdir],
        [yes | no | ""], [AC_MSG_ERROR([--with-systemdsystemunitdir needs a folder])])
AC_SUBST([systemdunitdir], [$with_systemdsystemunitdir])

dnl The system tests need the Python that has the distribution's modules, not the first on PATH.
AC_ARG_VAR([PYTHON], [Python 3 with pytest and otf2, for the system tests and benchmarks])
AC_PATH_PROG([PYTHON], [python3], [python3], [/usr/bin$PATH_SEPARATOR$PATH])

AS_IF([test -n "$rankmon_missing"], [AC_MSG_ERROR([libraries are missing:$rankmon_missing])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

cat <<SUMMARY

rankmon $PACKAGE_VERSION will be installed in $prefix

  daemon                on, with $procps_library
  agent                 $have_AGENT
  collector             $have_COLLECTOR
  command               $have_COMMAND
  tracing of Open MPI   $have_OPENMPI
  tracing of MPICH      $have_MPICH
  MUNGE credentials     $have_MUNGE
  reading of OTF 1      $have_OTF
  BPF task scan         $have_BPF
  unit tests            $have_CMOCKA
  warnings as errors    $enable_werror
  sanitizers            $enable_sanitizers

SUMMARY
