dnl Dependency checks that report everything missing at once, each with its package.

dnl RANKMON_MISSING(WHAT, DEBIAN-PACKAGE, RPM-PACKAGE)
AC_DEFUN([RANKMON_MISSING], [rankmon_missing="$rankmon_missing
  $1: install $2 (Debian, Ubuntu) or $3 (RPM)"])

dnl RANKMON_NEED(PREFIX, PKG-CONFIG-MODULE, DEBIAN-PACKAGE, RPM-PACKAGE)
AC_DEFUN([RANKMON_NEED], [PKG_CHECK_MODULES([$1], [$2], [], [RANKMON_MISSING([$2], [$3], [$4])])])

dnl RANKMON_WANT(PREFIX, PKG-CONFIG-MODULE, DEBIAN-PACKAGE, [PART])
dnl Sets the conditional and the macro HAVE_PREFIX, and have_PREFIX to a line for the summary.
dnl It is off if the part that would use it is.
AC_DEFUN([RANKMON_WANT], [
have_$1=off
AS_IF([test "m4_ifval([$4], [$have_$4], [on])" = on],
      [PKG_CHECK_MODULES([$1], [$2], [have_$1=on; AC_DEFINE([HAVE_$1], [1], [Built with $2])],
                         [have_$1="off (install $3)"])])
AM_CONDITIONAL([HAVE_$1], [test "$have_$1" = on])])

dnl RANKMON_PART(NAME, PART, WHAT)
dnl Adds --disable-NAME. Sets the conditional WITH_PART, and have_PART to on or off.
AC_DEFUN([RANKMON_PART], [
AC_ARG_ENABLE([$1], [AS_HELP_STRING([--disable-$1], [leave out $3])])
AS_IF([test "$enable_$1" = no], [have_$2=off], [have_$2=on])
AM_CONDITIONAL([WITH_$2], [test "$have_$2" = on])])

dnl RANKMON_PROCPS: libproc2, or else the libprocps of procps 3.3, whose interface is unrelated.
AC_DEFUN([RANKMON_PROCPS], [
PKG_CHECK_EXISTS([libproc2], [procps_library=libproc2], [procps_library=libprocps])
PKG_CHECK_MODULES([PROCPS], [$procps_library], [],
                  [RANKMON_MISSING([procps], [libproc2-dev or libprocps-dev], [procps-ng-devel])])
AM_CONDITIONAL([HAVE_LIBPROC2], [test "$procps_library" = libproc2])])

dnl RANKMON_INITIALIZER_WARNING: turns it off where it is wrong. gcc 10 forgets that fields are
dnl named once a value declares a variable, as TAKE() does.
AC_DEFUN([RANKMON_INITIALIZER_WARNING], [
rankmon_cflags=$CFLAGS
CFLAGS="$CFLAGS -Werror=missing-field-initializers"
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[struct pair { int first, second; };]],
                                   [[return (struct pair){.first = ({ int n = 0; n; })}.first;]])],
                  [], [WARN_CFLAGS="$WARN_CFLAGS -Wno-missing-field-initializers"])
CFLAGS=$rankmon_cflags])
