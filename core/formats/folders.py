"""Finding the calibration, keypoints and footage in another tool's folder, and which camera each is of."""

import filecmp
import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from ..errors import InputError
from ..names import natural_order
from .calibrations import FORMATS, format_of
from .footage import IMAGE_SUFFIXES, VIDEO_SUFFIXES, stated_rates
from .rig import Rig
from .text import peek

MAX_DEPTH = 4
MAX_FOLDERS = 2000
# Folders of calibration shots, drawn-over copies and other by-products.
_CALIBRATION_SHOTS = re.compile(r"calib|[ie][nx]trinsic|charuco", re.I)
_NOT_FOOTAGE = re.compile(rf"{_CALIBRATION_SHOTS.pattern}|annotated|^(vis|pose|depth|mask|seg|output)", re.I)
EXO_VIDEOS = "frame_aligned_videos"
# Of several sets of files, the one in a folder that comes first here is taken.
_PREFERRED = ("pose-sync", "pose", "synchronized_videos", "videos", EXO_VIDEOS, "images")
_KEYPOINT_MARKS = re.compile(
    r'"(people|annots|instance_info|frame_id|keypoints|meta_info)"|nose.x|img.loc.x', re.I
)
_TRAJECTORY_MARKS = re.compile(r"(?m)^\s*([-+.\deE]+[ \t,;]+){7}[-+.\deE]+\s*$|q_wo_w|q_RS_w")


@dataclass(frozen=True)
class Listing:
    """What a folder holds, a few levels down."""

    folder: Path
    files: list[Path]  # of a long numbered series, only the first
    series: dict[Path, str]  # folders of JSON files or of images, with the suffix


def list_folder(folder: Path) -> Listing:
    files, series = [], {}
    for count, (name, children, names) in enumerate(os.walk(folder, followlinks=True)):
        if count > MAX_FOLDERS:
            raise InputError(folder, f"holds over {MAX_FOLDERS} folders", "Choose the folder of one capture")
        here = Path(name)
        is_deep = len(here.parts) - len(folder.parts) >= MAX_DEPTH
        children[:] = sorted(
            c for c in children if not (is_deep or c[0] in "._" or _leads_back(here / c, folder))
        )
        alike = defaultdict(list)
        for file in names:
            if file[0] != ".":
                alike[re.sub(r"[0-9]+(?=\D*\.\w+$)", "#", file)].append(file)
        for group in alike.values():
            suffix = Path(group[0]).suffix.lower()
            # Cameras are numbered with a digit or two, and frames with more.
            is_long = re.search(r"[0-9]{3}\D*\.\w+$", max(group, key=len)) or here.name.endswith("_json")
            if suffix in IMAGE_SUFFIXES or (suffix == ".json" and is_long):
                if suffix == ".json" or len(group) > 1:
                    series[here] = suffix
                group = [min(group)]
            files += [here / file for file in group]
    return Listing(folder, sorted(files, key=natural_order), series)


def _leads_back(path: Path, top: Path) -> bool:
    """Whether it is a link to a folder on the way to it, or to one that holds such a folder."""
    way = (top / part for part in path.relative_to(top).parents)
    return path.is_symlink() and any(folder.resolve().is_relative_to(path.resolve()) for folder in way)


def find_calibration(listing: Listing) -> Path | None:
    """Pose2Sim keeps it beside the trials, and Caliscope above the recordings."""
    folder, files = listing.folder, listing.files
    if any(
        EXO_VIDEOS in file.parts for file in files
    ):  # Ego-Exo4D's GoPros see the wearer, and Aria does not
        files = [file for file in files if file.name.startswith("gopro_calib")] or files
    for above in (None, *folder.resolve().parents[:3]):
        if above is not None:
            files = [*above.glob("*[Cc]alibration/*.toml"), *above.glob("camera_array.toml")]
            files += above.glob("config.toml")
        if found := [(FORMATS.index(form), file) for file in files if (form := format_of(file))]:
            break
    else:
        return next((file for file in listing.files if file.name == "cameras.bin"), None)
    rank = min(rank for rank, _ in found)
    best = [file for own, file in found if own == rank]
    if FORMATS[rank].is_folder:
        best = list({file.parent: file for file in reversed(best)}.values())
    elif len(best) > 1:  # links to one file, and Caliscope's copy beside each result, are one calibration
        best = [f for k, f in enumerate(best) if not any(_is_copy(f, earlier) for earlier in best[:k])]
    if len(best) > 1:
        names = ", ".join(os.path.relpath(file, folder) for file in best[:4])
        remedy = "Choose the folder of one capture, or name the file with --calibration"
        raise InputError(folder, f"holds several calibrations or recordings ({names})", remedy)
    return best[0]


def _is_copy(file: Path, other: Path) -> bool:
    """Other kinds of calibration go with the files beside them."""
    return file.resolve() == other.resolve() or (
        file.suffix == ".toml" and file.name != "capture.toml" and filecmp.cmp(file, other, False)
    )


def find_trajectory(listing: Listing, rig: Rig) -> Path | None:
    """Any .tum file; for calibrations that are of a rig and not of a room, any table of poses."""
    suffixes = (".tum", ".txt", ".csv") if rig.format in ("Kalibr", "HOT3D") else ()
    found = [file for file in listing.files if file.suffix.lower() == ".tum"]
    tables = [file for file in listing.files if file.suffix.lower() in suffixes]
    found = found or [file for file in tables if file.name == "headset_trajectory.csv"]
    found = found or [file for file in tables if _TRAJECTORY_MARKS.search(peek(file))]
    if len(found) > 1:
        cause = f"holds several trajectories ({', '.join(file.name for file in found[:4])})"
        raise InputError(listing.folder, cause, "Name one with --trajectory")
    return found[0] if found else None


def with_files(rig: Rig, listing: Listing) -> Rig:
    """The rig with each camera's footage and keypoints."""
    folder, names = listing.folder, [camera.name for camera in rig.cameras]

    def usable(paths: list[Path], unless: Callable[[str], object]) -> list[Path]:
        return [path for path in paths if not any(map(unless, path.relative_to(folder).parent.parts))]

    videos = [file for file in listing.files if file.suffix.lower() in VIDEO_SUFFIXES]
    if rig.format == "Ego-Exo4D":
        videos = [file for file in videos if not re.match(r"aria[0-9]+_|collage|ego_preview", file.name)]
    images = [path for path, suffix in listing.series.items() if suffix != ".json"]
    images = [path for path in images if path == folder or not _NOT_FOOTAGE.search(path.name)]
    footage = usable(videos, _NOT_FOOTAGE.search) or usable(images, _NOT_FOOTAGE.search)
    tables = [file for file in listing.files if file.suffix.lower() in (".json", ".csv", ".tsv")]
    tables = [file for file in tables if _KEYPOINT_MARKS.search(peek(file))]
    tables = usable(tables, re.compile("calib|charuco", re.I).search)
    sources = [f.parent if f.suffix.lower() == listing.series.get(f.parent) else f for f in tables]
    notes = list(rig.notes)
    if shared := [file for file in tables if file.name.startswith("xy_")]:  # Caliscope's, of all cameras
        if len({file.parent.parent for file in shared}) > 1:
            raise InputError(folder, "holds several of Caliscope's recordings", "Choose the folder of one")
        keypoints = dict.fromkeys(
            names, min(shared, key=lambda file: bool(re.search("HAND|FACE|ARUCO|CHESS", file.name)))
        )
    else:
        keypoints = _pair(names, list(dict.fromkeys(sources)), folder, "keypoints", notes)
    unfilmed = [camera.name for camera in rig.cameras if camera.video is None]
    try:
        paired = _pair(unfilmed, footage, folder, "footage", notes)
    except InputError as error:
        if not keypoints:
            raise
        paired = {}
        notes.append(f"The footage is not used: the folder {error.cause}.")
    cameras = tuple(replace(camera, video=paired.get(camera.name, camera.video)) for camera in rig.cameras)
    return replace(rig, cameras=cameras, keypoints=keypoints, notes=tuple(notes))


def _pair(names: list[str], paths: list[Path], folder: Path, what: str, notes: list[str]) -> dict[str, Path]:
    """Each camera's path: by name, by number, or else in order, as Pose2Sim pairs them."""
    if not names or not paths:
        return {}
    sets = defaultdict(list)
    for path in sorted(paths, key=natural_order):
        sets[re.sub(r"(?i)(^|/)(cam[a-z]*[\W_]?)?[0-9]+$", "", path.parent.as_posix())].append(path)
    rank = {key: (*_PREFERRED, Path(key).name).index(Path(key).name) for key in sets}
    best = [key for key in sets if rank[key] == min(rank.values())]
    chosen = [path for key in best for path in sets[key]]
    labels = [str(path.relative_to(folder).with_name(path.stem)) if path != folder else "" for path in chosen]
    own, theirs = [_words(name) for name in names], [_words(label) for label in labels]
    by_name = [[k for k, label in enumerate(theirs) if _contains(label, name)] for name in own]
    by_name = [_shortest(hits, theirs) for hits in by_name]
    own, theirs = _without_shared_ends(own), _without_shared_ends(theirs)
    by_number = [[k for k, label in enumerate(theirs) if name and label[: len(name)] == name] for name in own]
    for hits in (by_name, by_number):
        pairs = {name: chosen[found[0]] for name, found in zip(names, hits, strict=True) if len(found) == 1}
        if len(set(pairs.values())) == len(pairs) == min(len(names), len(chosen)):
            return pairs
    if len(names) == len(chosen):
        if len(names) > 1:
            listed = ", ".join(f"{name} = {path.name}" for name, path in zip(names, chosen, strict=True))
            notes.append(
                f"The names of the cameras and their {what} differ, so they are paired in order: {listed}."
            )
        return dict(zip(names, chosen, strict=True))
    cause = f"has {what} ({_few(labels)}) that cannot be paired with the cameras ({_few(names)})"
    raise InputError(folder, cause, "Keep one take in the folder, and name each file after its camera")


def _words(text: str) -> list[str]:
    """`Cam_01` and `cam1` have the same words."""
    return [word.lstrip("0") or "0" for word in re.findall(r"[0-9]+|[^\W\d_]+", text.lower())]


def _contains(words: list[str], part: list[str]) -> bool:
    return any(words[start : start + len(part)] == part for start in range(len(words)))


def _shortest(hits: list[int], labels: list[list[str]]) -> list[int]:
    """`left` is in `left.mp4` and in `front-left.mp4`, and means the first."""
    return [hit for hit in hits if len(labels[hit]) == min(len(labels[other]) for other in hits)]


def _without_shared_ends(labels: list[list[str]]) -> list[list[str]]:
    """The labels, less the words that all of them start and end with."""
    for _ in range(2):
        shared = len(list(takewhile(lambda words: len(set(words)) == 1, zip(*labels, strict=False))))
        labels = [label[shared:][::-1] for label in labels]
    return labels


def _few(names: Sequence[str]) -> str:
    return ", ".join(names[:6]) + f" and {len(names) - 6} more" * (len(names) > 6)


def stated_frame_rate(listing: Listing) -> float | None:
    """As Pose2Sim's settings or its triangulated markers give it, or else the videos, if they agree."""
    patterns = {
        "config.toml": r"(?m)^frame_rate\s*=\s*([0-9]+\.?[0-9]*)",
        ".trc": r"DataRate.*\n([0-9]+\.?[0-9]*)",
    }
    for ending, pattern in patterns.items():
        for file in listing.files:
            if file.name.lower().endswith(ending) and (match := re.search(pattern, peek(file))):
                return float(match[1])
    videos = [file for file in listing.files if file.suffix.lower() in VIDEO_SUFFIXES]
    of_the_take = (
        file for file in videos if not _CALIBRATION_SHOTS.search(str(file.relative_to(listing.folder)))
    )
    rates = [rate for rate, _ in stated_rates(of_the_take)]
    return rates[0] if rates and max(rates) < 1.002 * min(rates) else None
