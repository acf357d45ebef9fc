"""Muster's dependencies as static libraries for old systems.

They are built from the sources in Debian's latest point release: the versions that the tests run with, and the security
fixes up to that release. Each is built again when its package changes.
"""

import platform
import shutil
import tempfile
from pathlib import Path

from toolchain import CACHE, Toolchain, run

ROOT = CACHE / "libraries"
PREFIX = ROOT / "usr"
NOTICES = ROOT / "notices"

HEADER_ONLY = ["nlohmann-json3-dev", "libcli11-dev", "libprotozero-dev", "libvulkan-dev", "libstb-dev", "libxxhash-dev"]

# Source packages, each after those that it needs, with the CMake options to turn off.
WITH_CMAKE = {
    "fmtlib": "FMT_TEST FMT_DOC",
    "highway": "HWY_ENABLE_CONTRIB HWY_ENABLE_EXAMPLES HWY_ENABLE_TESTS",
    "libzip": "ENABLE_GNUTLS ENABLE_MBEDTLS ENABLE_OPENSSL ENABLE_BZIP2 ENABLE_LZMA ENABLE_ZSTD BUILD_TOOLS"
    " BUILD_REGRESS BUILD_EXAMPLES BUILD_DOC",
    "libjpeg-turbo": "ENABLE_SHARED WITH_TURBOJPEG",
    "libpng1.6": "PNG_SHARED PNG_TESTS PNG_EXECUTABLES",
    "libwebp": " ".join(
        f"WEBP_BUILD_{part}"
        for part in ("ANIM_UTILS", "CWEBP", "DWEBP", "GIF2WEBP", "IMG2WEBP", "VWEBP", "WEBPINFO", "WEBPMUX", "EXTRAS")
    ),
    "tiff": "tiff-tools tiff-tests tiff-contrib tiff-docs cxx jbig lerc lzma zstd webp libdeflate",
    "glslang": "ENABLE_OPT ENABLE_HLSL ENABLE_SPVREMAPPER ENABLE_CTEST",
}
WITH_SHELL = {
    "zlib": './configure --static --prefix="$PREFIX" && make libz.a && make install',
    "libexif": 'autoreconf --install --force && ./configure --disable-shared --disable-nls --disable-docs --prefix="$PREFIX"'
    " && make -C libexif install",
    "giflib": 'make libgif.a CFLAGS="$CFLAGS" && cp libgif.a "$PREFIX/lib" && cp gif_lib.h "$PREFIX/include"',
}


def _apt_with_sources() -> list[str]:
    """Lists of its own leave the machine's settings alone."""
    state = CACHE / "apt"
    (state / "lists/partial").mkdir(parents=True, exist_ok=True)
    release = "Release: " + platform.freedesktop_os_release()["VERSION_CODENAME"]
    known = run("apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE) main", release).splitlines()
    (state / "sources.list").write_text("".join(f"deb-src {line}\n" for line in sorted(set(known))))
    options = {
        "Etc::SourceList": state / "sources.list",
        "Etc::SourceParts": "-",
        "State::Lists": state / "lists",
        "Cache": state,
    }
    apt = ["apt-get", *(f"-oDir::{key}={value}" for key, value in options.items())]
    run(*apt, "update")
    return apt


def _build(name: str, source: Path, toolchain: Toolchain) -> None:
    flags = "-O2 -fPIC -ffunction-sections"
    environment = toolchain.environment | {"CFLAGS": flags, "CXXFLAGS": flags, "PREFIX": str(PREFIX)}
    if name in WITH_SHELL:
        run("sh", "-c", WITH_SHELL[name], cwd=source, env=environment)
        return
    off = [f"-D{option}=OFF" for option in ("BUILD_SHARED_LIBS", "BUILD_TESTING", *WITH_CMAKE[name].split())]
    options = [*toolchain.cmake_options(PREFIX), f"-DCMAKE_INSTALL_PREFIX={PREFIX}", *off]
    run("cmake", "-G", "Ninja", "-S", ".", "-B", "../build", *options, cwd=source, env=environment)
    run("cmake", "--build", "../build", "--target", "install", cwd=source, env=environment)


def build_libraries(toolchain: Toolchain) -> None:
    """Fills PREFIX, and NOTICES with their licences."""
    NOTICES.mkdir(parents=True, exist_ok=True)
    apt = _apt_with_sources()
    for name in [*HEADER_ONLY, *WITH_SHELL, *WITH_CMAKE]:
        fetch = ["apt-get", "download"] if name in HEADER_ONLY else [*apt, "source", "--only-source"]
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            recipe = run(*fetch, "--print-uris", name, cwd=folder) + (WITH_SHELL | WITH_CMAKE).get(name, "")
            record = ROOT / f"{name}.built"
            if record.exists() and record.read_text() == recipe:
                continue
            print(f"Building {name}", flush=True)
            run(*fetch, name, cwd=folder)
            if name in HEADER_ONLY:
                run("dpkg-deb", "--extract", *folder.glob("*.deb"), ROOT)
                notice = Path("/usr/share/doc", name, "copyright")
            else:
                (source,) = (path for path in folder.iterdir() if path.is_dir())
                _build(name, source, toolchain)
                notice = source / "debian/copyright"
            shutil.copy(notice, NOTICES / f"{name.removesuffix('-dev')}.txt")
            record.write_text(recipe)
    shutil.copy("/usr/share/doc/gcc-12-base/copyright", NOTICES / "gcc-runtime.txt")
    # Debian's notices refer to these.
    for licence in ("Apache-2.0", "GPL-3", "LGPL-2.1"):
        shutil.copy(Path("/usr/share/common-licenses", licence), NOTICES / f"{licence}.txt")
