import pytest
from pydicom import Dataset, config
from pydicom.dataelem import DataElement

from cxrflow.data.images.header import KEYS, read_header


def header(**attributes):
    dataset = Dataset()
    for keyword, value in attributes.items():
        vr = "SQ" if keyword.endswith("Sequence") else "LO"
        dataset.add(DataElement(keyword, vr, value, validation_mode=config.IGNORE))
    return read_header(dataset)


def coded(meaning):
    item = Dataset()
    item.CodeMeaning = meaning
    return [item]


@pytest.mark.parametrize(
    ("attributes", "key", "expected"),
    [
        ({"PatientID": "007 "}, "patient_id", "007"),
        ({"IssuerOfPatientID": "NORTH "}, "issuer", "NORTH"),
        ({"PatientAge": "045Y"}, "age", 45),
        ({"PatientAge": "51"}, "age", 51),
        ({"PatientAge": "018M"}, "age", 1.5),
        ({"PatientAge": "026W"}, "age", 0.5),
        ({"PatientAge": "000D"}, "age", 0),
        ({"PatientAge": "000Y"}, "age", None),
        ({"PatientBirthDate": "19700302", "StudyDate": "20200301"}, "age", 49),
        ({"PatientBirthDate": "20190901", "StudyDate": "20200301"}, "age", 0.5),
        ({"PatientSex": "O"}, "sex", None),
        ({"PatientSex": "female"}, "sex", "F"),
        ({"StudyDate": "1993.08.22"}, "study_date", "1993-08-22"),
        ({"StudyDate": "00000000", "ContentDate": "20200403"}, "study_date", "2020-04-03"),
        ({"StudyTime": "0930"}, "study_time", "09:30:00"),
        ({"StudyTime": "093015.250"}, "study_time", "09:30:15"),
        ({"Exposure": "2", "ExposureInuAs": "1600"}, "mas", 1.6),
        ({"KVP": "high"}, "kvp", None),
        ({"ViewCodeSequence": coded("antero-posterior")}, "view", "AP"),
        ({"ImageType": "DERIVED\\PRIMARY"}, "image_type", "derived"),
        ({"SOPClassUID": "1.2.840.10008.5.1.4.1.1.1.1.1"}, "presentation", "for processing"),
    ],
)
def test_fields_are_read_as_hospitals_write_them(attributes, key, expected):
    assert header(**attributes)[key] == expected


def test_a_name_and_a_birth_date_are_never_kept():
    found = header(PatientName="Doe^Jane", PatientBirthDate="19700302")
    assert found == dict.fromkeys(KEYS) | {"file_format": "DICOM"}
