"""Groups of copies of one photo.

The rule: deleting all but the first of each group loses no picture. So the first is a file that is there, and each of
the others has been held against it, and shows nothing that it lacks, and no finer detail.

    photos.py      which files are there, and which are identical
    candidates.py  the pairs whose thumbnails are alike
    ranking.py     which of two is the better to keep
    traits.py      what a file holds beside the pixels that are compared
    extras.py      whether it holds more than one picture: a video, frames, layers or bands
    quality.py     whether the one to keep has all the fine detail of the other
    judge.py       whether one file is a copy of another, by the files themselves
    groups.py      from pairs to groups
"""
