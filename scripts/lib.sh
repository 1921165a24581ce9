# shellcheck shell=bash
# Shared by the scripts: a private copy of the server, and throw-away clusters that run on it.
#
# Everything lives in $work, which is particular to the user, the checkout and the server
# version.  PostgreSQL finds its files relative to its executable, so a copy of the installation
# takes the extension without any change to the original.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
PG_CONFIG=${PG_CONFIG:-pg_config}

# Where scripts/get-postgres puts this checkout's own servers.
fetched=${TMPDIR:-/tmp}/incrmodel-$EUID-$(cksum <<<"$checkout" | cut -d ' ' -f 1)-servers

# Where scripts/install-deps unpacks a Debian server whose packages it cannot install.
unpacked=${fetched%-servers}-packages

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# A member of META.json.
meta() {
    perl -MJSON::PP -0777 -ne "print decode_json(\$_)->{$1}" "$checkout/META.json"
}

# The name is predictable, so someone else may have been there first.
make_own_directory() {
    umask 022
    [ -e "$1" ] || mkdir "$1"
    if [ -L "$1" ] || [ ! -O "$1" ]; then
        die "$1 belongs to someone else; set TMPDIR to another directory"
    fi
}

# Makes PG_CONFIG name the unpacked copy of its server, if scripts/install-deps made one.
prefer_unpacked_server() {
    local programs

    programs=$("$PG_CONFIG" --bindir 2>/dev/null) || return 0
    [ -x "$unpacked$programs/pg_config" ] || return 0
    make_own_directory "$unpacked"
    PG_CONFIG=$unpacked$programs/pg_config
    LD_LIBRARY_PATH=$("$PG_CONFIG" --libdir)${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    export LD_LIBRARY_PATH
}

# open_workspace [NAME]: sets $work, $destdir and $bindir, and makes the private programs the ones
# on PATH.  One with a name is apart from the checkout's usual one.
# shellcheck disable=SC2120 # most scripts give no name
open_workspace() {
    local version id

    prefer_unpacked_server
    version=$("$PG_CONFIG" --version) ||
        die "could not run $PG_CONFIG; run scripts/install-deps, or set PG_CONFIG"
    bindir=$("$PG_CONFIG" --bindir)
    [ -x "$bindir/initdb" ] || die "no server in $bindir; run scripts/install-deps"
    PG_CONFIG=$(command -v "$PG_CONFIG")
    id=$(echo "$checkout $bindir $version" | cksum)
    work=${TMPDIR:-/tmp}/incrmodel-$EUID-${id%% *}${1:+-$1}
    make_own_directory "$work"

    # Settings meant for another server must not redirect a client to it.
    unset PGHOST PGHOSTADDR PGPORT PGUSER PGDATABASE PGSERVICE PGOPTIONS PGDATA PGTZ

    # A fetched server cannot be moved, and is private already.
    if [[ $bindir == "$fetched"/* ]]; then
        destdir=
    else
        destdir=$work/install
    fi
    bindir=$destdir$bindir
    PATH=$bindir:$PATH
}

# The server refuses to run as root, so root lends the job to an unprivileged user.
as_server_user() {
    if [ "$EUID" = 0 ]; then
        (cd "$work" && setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups \
            env HOME="$work" USER=nobody LOGNAME=nobody "$@")
    else
        (cd "$work" && "$@")
    fi
}

give_to_server_user() {
    if [ "$EUID" = 0 ]; then
        chown -R nobody: "$1"
    fi
}

# Copies the programs and links the rest, again whenever the original gains or loses a file.
copy_server() {
    local programs libraries shared contents dir

    programs=$("$PG_CONFIG" --bindir)
    libraries=$("$PG_CONFIG" --pkglibdir)
    shared=$("$PG_CONFIG" --sharedir)
    contents=$(find "$programs" "$libraries" -maxdepth 1 -printf '%p %T@\n' | cksum)
    if [ -f "$work/install/contents" ] && [ "$(<"$work/install/contents")" = "$contents" ]; then
        return
    fi

    rm -rf "$work/install"
    for dir in "$programs" "$libraries" "$shared"; do
        mkdir -p "$work/install$dir"
    done
    cp -R "$programs/." "$bindir"
    cp -Rsn "$libraries/." "$work/install$libraries"
    cp -Rsn "$shared/." "$work/install$shared"
    find "$work/install" -type l -name 'incrmodel*' -delete
    echo "$contents" >"$work/install/contents"
}

# Copies the checkout's files, but not what was built from them, keeping their times.
copy_checkout() {
    mkdir -p "$1"
    tar -c -C "$checkout" --exclude=.git --exclude='*.[od]' --exclude='*.so' \
        --exclude='.built-for-*' --exclude='tmp_check*' . | tar -x --no-same-owner -C "$1"
}

# install_extension [DIRECTORY]: builds the checkout, or the sources there.
# shellcheck disable=SC2120 # most scripts give no directory
install_extension() {
    local sources=${1:-$checkout}

    [ -z "$destdir" ] || copy_server
    make -s -C "$sources" -j "$(nproc)" PG_CONFIG="$PG_CONFIG"
    make -s -C "$sources" PG_CONFIG="$PG_CONFIG" DESTDIR="$destdir" install
}

cluster_is_running() {
    [ -d "$work/$1/data" ] && as_server_user pg_ctl status -D "$work/$1/data" >/dev/null
}

cluster_stop() {
    if cluster_is_running "$1"; then
        as_server_user pg_ctl stop -s -m immediate -D "$work/$1/data"
    fi
}

cluster_remove() {
    cluster_stop "$1"
    rm -rf "${work:?}/$1"
}

# Points the client programs at a cluster.
cluster_use() {
    export PGHOST=$work/$1 PGPORT=5432 PGUSER=postgres PGDATABASE=postgres
}

# cluster_start NAME [SETTING=VALUE...]: an empty cluster, on a socket that only we can reach.
cluster_start() {
    local name=$1 dir=$work/$1
    shift

    cluster_remove "$name"
    mkdir -m 700 "$dir"
    give_to_server_user "$dir"
    as_server_user initdb -D "$dir/data" -U postgres -A trust -E UTF8 --no-locale --no-sync \
        >/dev/null
    printf '%s\n' "listen_addresses = ''" "port = 5432" "unix_socket_directories = '$dir'" "$@" \
        >>"$dir/data/postgresql.conf"
    if ! as_server_user pg_ctl start -s -D "$dir/data" -l "$dir/server.log" </dev/null; then
        cat "$dir/server.log" >&2
        die "the server did not start"
    fi
    cluster_use "$name"
}
