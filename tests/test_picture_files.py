"""Pictures as cameras and editors write them."""

import io
import struct

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin
from PIL.ExifTags import Base

from n2d3_core import enhance
from n2d3_core.datasets.examples import ExampleReader
from n2d3_core.datasets.faces import read_dark_face
from n2d3_core.errors import PictureError
from n2d3_core.inference.pictures import enhancer
from n2d3_core.inference.runner import process_files
from n2d3_core.media.pictures import list_pictures, read_picture, to_eight_bits, write_picture

# Display P3's (200, 80, 60) in sRGB, by the matrices of CSS Color 4.
IN_P3, IN_SRGB = (200, 80, 60), (216, 69, 50)
XMP = b'<x:xmpmeta tiff:Orientation="6" dc:rights="CC-BY"/>'


def display_p3():
    """sRGB's profile, and its name, with other primaries."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = (0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)
    for tag, xyz in zip((b"rXYZ", b"gXYZ", b"bXYZ"), primaries, strict=True):
        (start,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, start + 8, *(round(65536 * value) for value in xyz))
    return bytes(profile)


def save(image, path, **options):
    if path.suffix.lower() in (".heic", ".hif"):
        pillow_heif.from_pillow(image).save(path, quality=-1, chroma=444, **options)
    else:
        image.save(path, quality=100, **options)
    return path


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif"])
@pytest.mark.parametrize("written", [".jpg", ".png", ".tif", ".webp", ".avif"])
def test_the_result_is_upright_with_its_date_camera_and_copyright(tmp_path, night, suffix, written):
    exif = Image.Exif()
    said = {Base.DateTime: "2026:11:03 02:14:55", Base.Model: "Model 1", Base.Copyright: "© Ann"}
    if suffix in (".tif", ".avif"):  # Pillow cannot write that sign into these.
        said[Base.Copyright] = "Ann"
    exif.update({tag: text.encode() for tag, text in said.items()} | {Base.Orientation: 6})
    exif.get_ifd(ExifTags.IFD.Exif)[Base.DateTimeOriginal] = "2026:11:03 02:14:54"
    turned = night.transpose(Image.Transpose.ROTATE_90)
    source = save(turned, tmp_path / f"a{suffix}", exif=exif.tobytes())
    process_files(enhancer(), source, target := tmp_path / f"b{written}").raise_failures()
    assert np.abs(read_picture(target) - np.asarray(enhance(night), float)).mean() < 6
    kept = Image.open(target).getexif()
    assert {tag: kept[tag].encode("latin-1").decode() for tag in said} == said
    assert {**kept, **kept.get_ifd(ExifTags.IFD.Exif)}[Base.DateTimeOriginal].endswith(":54")
    assert kept.get(Base.Orientation, 1) == 1


def test_xmp_place_and_png_texts_are_kept(tmp_path, night):
    exif, texts = Image.Exif(), PngImagePlugin.PngInfo()
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSAltitude] = 12.5
    texts.add_text("Copyright", "Ann")
    night.save(tmp_path / "a.jpg", exif=exif, xmp=XMP)
    night.save(tmp_path / "b.png", pnginfo=texts)
    first, second = (
        Image.open(j.target) for j in process_files(enhancer(), tmp_path, tmp_path / "out").done
    )
    assert first.info["xmp"] == XMP.replace(b'"6"', b'"1"')
    assert first.getexif().get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSAltitude] == 12.5
    assert second.getexif()[Base.Copyright] == "Ann"


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(60))
def test_damaged_tags_do_not_cost_the_picture(tmp_path, night, seed):
    exif, chance = Image.Exif(), np.random.default_rng(seed)
    exif.update({Base.Model: "Model 1", Base.Rating: 3, Base.Artist: "Ann"})
    exif.get_ifd(ExifTags.IFD.Exif).update({Base.ExposureTime: 0.5, Base.ISOSpeedRatings: 800})
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSAltitude] = 12.5
    block = np.frombuffer(exif.tobytes(), np.uint8).copy()
    block[chance.integers(6, len(block), 8)] = chance.integers(0, 13, 8)
    night.save(tmp_path / "a.jpg", exif=block.tobytes())
    process_files(enhancer(), tmp_path / "a.jpg", tmp_path / "b.tif").raise_failures()
    assert read_picture(tmp_path / "b.tif").size == 3 * night.width * night.height


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif", ".heic"])
def test_a_colour_profile_is_applied(tmp_path, suffix):
    path = save(
        Image.new("RGB", (64, 64), IN_P3), tmp_path / f"a{suffix}", icc_profile=display_p3()
    )
    assert read_picture(path)[9, 9].tolist() == pytest.approx(IN_SRGB, abs=3)
    if suffix != ".heic":
        assert enhance(Image.open(path)).getpixel((9, 9)) == pytest.approx(IN_SRGB, abs=3)


def test_profiles_of_every_kind(tmp_path, night):
    deep = np.full((8, 8, 3), IN_P3, np.uint16) * 257
    tifffile.imwrite(path := tmp_path / "deep.tif", deep, iccprofile=display_p3())
    assert read_picture(path)[0, 0] / 257 == pytest.approx(IN_SRGB, abs=1)

    plain = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for profile in (plain, b"no profile"):
        night.save(path := tmp_path / "plain.png", icc_profile=profile)
        assert np.array_equal(read_picture(path), night)

    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.IFD.Interop] = {ExifTags.Interop.InteropIndex: "R03"}
    save(Image.new("RGB", (8, 8), (20, 20, 20)), path := tmp_path / "adobe.jpg", exif=exif)
    # A gamma of 2.2 gives this level 0.0037 of the light, which is sRGB's level 12.
    assert read_picture(path)[0, 0].tolist() == [12] * 3


def test_dark_face_is_scored_on_its_stored_values_as_the_papers_do(tmp_path):
    for folder in ("image", "label"):
        (tmp_path / folder).mkdir()
    Image.new("RGB", (8, 8), IN_P3).save(tmp_path / "image" / "1.png", icc_profile=display_p3())
    (tmp_path / "label" / "1.txt").write_text("0\n")
    assert tuple(ExampleReader(1)(read_dark_face(tmp_path).night[0])[0][0, 0]) == IN_P3


@pytest.mark.parametrize("bits", [10, 12, 14])
@pytest.mark.parametrize("suffix", [".png", ".tif", ".pgm"])
def test_fewer_bits_in_sixteen_give_the_clean_picture(tmp_path, night, bits, suffix):
    grey = np.array(night.convert("L"))
    grey[0, 0] = 255
    cv2.imwrite(path := tmp_path / f"a{suffix}", grey.astype(np.uint16) << (bits - 8))
    np.testing.assert_allclose(read_picture(path)[..., 0] / 257, grey, atol=1)
    assert np.abs(np.asarray(enhance(Image.open(path)), float) - enhance(grey)).mean() < 1


def test_a_dark_picture_is_taken_for_twelve_bits_only_if_it_may_be(tmp_path, caplog):
    ramp = np.arange(16, dtype=np.uint16)[None]
    for name, stored, gain in (("a", 257 * ramp, 1), ("b", 700 * ramp, 1), ("c", 99 * ramp, 16)):
        cv2.imwrite(path := tmp_path / f"{name}.png", stored)
        np.testing.assert_allclose(read_picture(path)[..., 0], gain * stored, rtol=1e-3)
        assert ("12 bits" in caplog.text) == (gain > 1)


@pytest.mark.parametrize("maximum", [15, 100, 255, 1000, 4095, 20_000])
@pytest.mark.parametrize("magic", [b"P2", b"P5", b"P6"])
def test_a_stated_maximum_is_white(tmp_path, maximum, magic):
    values = np.array([0, maximum // 5, maximum]).repeat(3 if magic == b"P6" else 1)
    binary = values.astype(">u2" if maximum > 255 else "u1").tobytes()
    body = b"%d %d %d\n" % tuple(values) if magic == b"P2" else binary
    (path := tmp_path / "a.pgm").write_bytes(b"%s\n# camera\n3 1\n%d\n%s" % (magic, maximum, body))
    picture = read_picture(path)
    assert picture[0, :, 0] / np.iinfo(picture.dtype).max == pytest.approx([0, 0.2, 1], abs=0.003)


def test_ten_bit_pictures_are_scaled_and_tone_mapped(tmp_path):
    grey = np.full((64, 64, 3), 0.38 * 65535).astype(np.uint16)
    cv2.imwrite(tmp_path / "a.avif", grey >> 6, [cv2.IMWRITE_AVIF_DEPTH, 10])
    assert read_picture(tmp_path / "a.avif")[0, 0, 0] == pytest.approx(0.38 * 255, abs=2)
    heif = pillow_heif.from_bytes("RGB;16", (64, 64), grey.tobytes())
    heif.save(tmp_path / "a.HIF", quality=-1)
    assert read_picture(tmp_path / "a.HIF")[0, 0, 0] == pytest.approx(0.38 * 65535, rel=0.01)
    heif.save(tmp_path / "b.HIF", quality=-1, color_primaries=9, transfer_characteristics=16)
    grey_card = 255 * (26 / 203) ** (1 / 2.4)
    assert read_picture(tmp_path / "b.HIF")[0, 0, 0] == pytest.approx(grey_card, abs=2)


def write_dng(path):
    """A white preview, and behind it a sensor's mosaic with a fifth of the light on its right."""
    mosaic = np.zeros((64, 96), np.uint16)
    mosaic[:, 48:] = 65535 // 5
    with tifffile.TiffWriter(path) as file:
        about = [(Base.DNGVersion, "B", 4, (1, 4, 0, 0)), (Base.Model, "s", 0, "Model 1")]
        about += [(Base.AsShotNeutral, "2I", 3, (1, 1) * 3)]
        preview = np.full((8, 12, 3), 255, np.uint8)
        file.write(preview, subfiletype=1, subifds=1, extratags=about, metadata=None)
        pattern = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
        file.write(mosaic, photometric="cfa", extratags=pattern, metadata=None)
    return path


@pytest.mark.parametrize("name", ["a.DNG", "a.tif"])
def test_a_raw_file_gives_its_real_picture(tmp_path, name):
    picture = read_picture(source := write_dng(tmp_path / name)) / 65535
    assert picture.shape == (64, 96, 3)
    # A fifth of the light is 0.485 in sRGB.
    assert picture[30, [10, 80], 1] == pytest.approx([0, 0.485], abs=0.01)
    process_files(enhancer(), source, tmp_path / "b.jpg").raise_failures()
    assert Image.open(tmp_path / "b.jpg").getexif()[Base.Model] == "Model 1"
    source.write_bytes(source.read_bytes()[:3000])
    with pytest.raises(PictureError, match="cut short"):
        read_picture(source)


def test_a_data_set_has_each_photo_once(tmp_path):
    for name in ("a.dng", "a.JPG", "b.dng", "c.HIF"):
        (tmp_path / name).touch()
    assert [path.name for path in list_pictures(tmp_path)] == ["a.JPG", "b.dng", "c.HIF"]


@pytest.mark.parametrize("suffix", [".tif", ".gif", ".webp", ".png", ".avif"])
def test_further_pages_are_named(tmp_path, night, suffix):
    others = [night.rotate(180), night.rotate(90)]
    night.save(tmp_path / f"a{suffix}", save_all=True, append_images=others)
    (failure,) = process_files(enhancer(), tmp_path, tmp_path / "out").failures
    assert "only the first of its 3 pages" in failure
    assert read_picture(*list_pictures(tmp_path / "out")).shape == (97, 161, 3)


@pytest.mark.parametrize("layout", ["planes", "negative", "alpha", "zstd", "preview first", "Lab"])
def test_every_layout_of_tiff_gives_the_clean_picture(tmp_path, night, layout):
    clean = np.asarray(night.convert("L").convert("RGB") if layout == "negative" else night)
    deep, path = clean * np.uint16(257), tmp_path / "a.tif"
    match layout:
        case "planes":
            tifffile.imwrite(path, deep.transpose(2, 0, 1), photometric="rgb", planarconfig=2)
        case "negative":
            tifffile.imwrite(path, ~deep[..., 0], photometric="miniswhite")
        case "alpha":
            tifffile.imwrite(path, np.dstack([clean, np.full_like(clean[..., 0], 128)]))
        case "zstd":
            tifffile.imwrite(path, deep, compression="zstd", tile=(16, 16))
        case "preview first":
            tifffile.imwrite(path, clean[::8, ::8], subfiletype=1)
            tifffile.imwrite(path, clean, append=True)
        case "Lab":
            night.convert("LAB").save(path)
    assert np.abs(to_eight_bits(read_picture(path)) - clean.astype(float)).mean() < 1


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tiff_is_turned_as_pillow_turns_it(tmp_path, night, orientation):
    night.save(path := tmp_path / "a.tif", tiffinfo={Base.Orientation: orientation})
    assert np.array_equal(read_picture(path), ImageOps.exif_transpose(Image.open(path)))


@pytest.mark.parametrize(("suffix", "filling"), [(".jpg", b"\0"), (".tif", b"")])
def test_a_picture_without_its_end_is_refused(tmp_path, night, suffix, filling):
    write_picture(path := tmp_path / f"a{suffix}", np.asarray(night))
    path.write_bytes(path.read_bytes()[:-1000] + 1000 * filling)
    with pytest.raises(PictureError, match="cut short"):
        read_picture(path)


def test_previews_are_no_pages(tmp_path, night):
    night.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[night.reduce(4)])
    with tifffile.TiffWriter(tmp_path / "b.tif") as file:
        file.write(np.asarray(night))
        file.write(np.asarray(night.reduce(4)), subfiletype=1)
    assert len(process_files(enhancer(), tmp_path, tmp_path / "out").done) == 2


def test_a_folders_pictures_are_known_by_their_content(tmp_path, night):
    night.save(content := io.BytesIO(), "PNG")
    for name in ("a.heic", "b.mp4", "c", "d.dng"):
        (tmp_path / name).write_bytes(content.getvalue())
    save(night, tmp_path / "e.heic").rename(tmp_path / "e.jpg")
    report = process_files(enhancer(), tmp_path, tmp_path / "out")
    names = [job.target.name for job in report.done]
    assert names == ["a.heic.jpg", "b.mp4.jpg", "c.jpg", "d.dng.jpg", "e.jpg"]
    for job in report.done:
        assert np.abs(read_picture(job.target) - np.asarray(enhance(night), float)).mean() < 6
