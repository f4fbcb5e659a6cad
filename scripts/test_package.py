import io
import unittest
import zipfile

from package import PackageError, archive, check_glibc


def string_table(*names):
    return b"\0" + b"\0".join(names) + b"\0"


class GlibcCeiling(unittest.TestCase):
    def test_versions_compare_as_numbers(self):
        binary = string_table(b"GLIBC_2.9", b"GLIBC_2.26", b"GLIBC_2.2.5")
        self.assertEqual(check_glibc(binary), "2.26")

    def test_a_newer_glibc_is_refused(self):
        with self.assertRaisesRegex(PackageError, "needs glibc 2.27"):
            check_glibc(string_table(b"GLIBC_2.2.5", b"GLIBC_2.27"))

    def test_a_binary_without_versions_does_not_pass(self):
        with self.assertRaisesRegex(PackageError, "cannot be checked"):
            check_glibc(string_table(b"libc.so.6"))


class Archive(unittest.TestCase):
    def test_holds_one_executable_with_a_fixed_date(self):
        with zipfile.ZipFile(io.BytesIO(archive(b"code"))) as packed:
            (entry,) = packed.infolist()
            self.assertEqual(packed.read("bootstrap"), b"code")
        self.assertEqual(entry.external_attr >> 16 & 0o777, 0o755)
        self.assertEqual(entry.date_time, (1980, 1, 1, 0, 0, 0))
