"""What a column's name says about it, in English and Spanish."""

import re
import unicodedata
from functools import lru_cache


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ID = _words("id identifier identificador identificacion identidad uuid guid uid pid folio")
_PERSONAL = _words(
    "dni nif nie cif curp rfc rut cuit cuil cedula ssn nss passport pasaporte email mail correo "
    "phone telephone telefono tel mobile movil celular address direccion iban card tarjeta "
    "national fono tfno tlf whatsapp fax contact contacto"
)
_DOCUMENTS = _words(
    "dni nif nie cif curp rfc rut cuit cuil nit ruc cedula ssn nss mrn nhc expediente legajo "
    "documento matricula sku"
)
_NUMBER = _words("number num no nr nbr numero nro n")
# These mark an id only as the main noun of a name, as in `order_ref` but not `ref_price`. That noun
# comes last in English, and first in Spanish.
_LAST_IN_ENGLISH = _words("code key ref reference serial")
_FIRST_IN_SPANISH = _words("codigo cod clave cve ref referencia")
_ROWS = _words(
    "index idx indice row rowname rownames names fila obs registro consecutivo correlativo"
)
_PEOPLE = _words("patient paciente subject sujeto participant participante customer client cliente")
_ROLES = _PEOPLE | _words(
    "person user student employee member passenger author artist owner host agent seller buyer "
    "manager doctor teacher driver player contact director actor persona usuario alumno estudiante "
    "empleado socio pasajero autor artista propietario dueno anfitrion agente vendedor comprador "
    "gerente medico profesor conductor jugador contacto titular responsable tenant landlord "
    "guest applicant borrower broker advisor worker staff reviewer candidate beneficiary holder "
    "parent guardian spouse sender recipient assignee inquilino arrendatario arrendador huesped "
    "solicitante deudor corredor asesor trabajador candidato beneficiario apoderado tutor padre "
    "madre conyuge remitente destinatario encargado"
)
_NAMES, _ASSIGNED = _words("name names nombre nombres"), _words("assigned asignado")
_PARTS_OF_NAMES = _words(
    "full first last middle given family surname fullname firstname lastname completo apellido "
    "apellidos y and"
)
_ADDRESSES, _TITLES = _words("address direccion domicilio"), _words("title titulo")
_ENTITIES = _PEOPLE | _words(
    "cust cli pat usubj hh session store medical user student employee emp member person "
    "respondent household account acct order invoice record rec case sample policy contract "
    "ticket receipt transaction loan claim application serial batch lot device animal product "
    "item row subj passenger titular clinica usuario alumno estudiante empleado socio persona "
    "encuestado hogar cuenta pedido factura registro caso muestra poliza contrato recibo "
    "transaccion prestamo solicitud serie lote producto articulo fila orden historia documento "
    "doc exp afiliado pasajero"
)
_PLACES = _words(
    "zip post postal postcode area country state province region county city town district pais "
    "provincia municipio ciudad distrito localidad comunidad"
)
_MEASURES = _words(
    "year month week day hour page floor step round trial visit episode season atomic wave mach"
)
_AMOUNTS = _words("price value cost amount temp precio valor coste costo importe monto temperatura")
_POSTCODES = _words("zip zipcode postal postcode cp pin")
_YEARS = _words("year yr ano anio anyo ejercicio")
_MONTHS = _words("month mo mnth mes")
_DAYS = _words("day dia")
_DATES = _words("date fecha")
_CLASSES = _words(
    "class label category cat type kind group species cluster segment code id digit diagnosis "
    "clase etiqueta categoria tipo grupo especie segmento codigo cod diagnostico"
)
_LATITUDES = _words("lat lats latitude latitudes latitud")
_LONGITUDES = _words("lon lons lng long longitude longitudes longitud")
# This maps names that run two words together, such as `custid` and `idcliente`, to those words.
_COMPOUNDS = {
    first + second: (first, second)
    for mark in reversed(("id", "cod", "code", "key", *sorted(_NUMBER - {"n"})))
    for entity in _ENTITIES
    for first, second in ((mark, entity), (entity, mark))
}
_CODE_NAME = re.compile(
    r"(.* )?(zip|zip ?code|post ?code|postal|postal code|(?<!of )code)"
    r"|(.* )?c[oó]d(igo)? ?postal( .*)?|c[oó]d(igo)?( .*)?"
)


def name_words(name: str) -> list[str]:
    """Split a name into lower-case words, as in `PassengerId`, `IDPassenger` or `passenger_id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"(?:[^\W_]|°)+", spaced.lower())


@lru_cache(maxsize=64)  # Several questions are asked about each name in turn.
def _plain_words(name: str) -> list[str]:
    """Return a name's words without accents, digits or the Spanish "de", and compounds split."""
    spelled = unicodedata.normalize("NFKD", name.replace("#", " no ").replace("°", "o "))
    plain = re.sub(r"\d+", " ", spelled.encode("ascii", "ignore").decode())
    words = (word for word in name_words(plain) if word not in ("de", "del"))
    return [part for word in words for part in _COMPOUNDS.get(word, (word,))]


def is_saved_index_name(name: str) -> bool:
    """Return whether a name is blank, or what pandas, R or our reader puts for a blank one."""
    return bool(re.fullmatch(r"\s*|(?i:unnamed)[_: ]+\d+|__index_level_\d+__|\.\.\.\d+", name))


def is_row_number_name(name: str) -> bool:
    """Return whether a name, such as `index`, `row_no` or `nº`, says that it numbers the rows."""
    words = set(_plain_words(name))
    if words in ({"n"}, {"names"}):  # These more often hold a count, or people's names.
        return False
    return is_saved_index_name(name) or (bool(words) and words <= _ROWS | _NUMBER)


def is_id_name(name: str) -> bool:
    """Return whether a name is an id's, such as `patient_id`, `cod_cliente` or `invoice_no`.

    A place such as `zip_code` is not, and nor is a count such as `num_visits`.
    """
    words = _plain_words(name)
    present = set(words)
    if not words or present & (_POSTCODES | _YEARS):
        return False
    if present & _ID or present <= _PEOPLE:
        return True
    if "of" in present or present & (_PLACES | _AMOUNTS):
        return False
    marks = _NUMBER | _LAST_IN_ENGLISH | _FIRST_IN_SPANISH
    if present & _DOCUMENTS and present <= _DOCUMENTS | marks | _ENTITIES:
        return True
    head = [word for word in words if word not in _NUMBER] or [""]
    if head[-1] in _LAST_IN_ENGLISH | {"cod", "codigo"} or head[0] in _FIRST_IN_SPANISH - {"ref"}:
        return True
    return bool(present & _NUMBER) and set(head) <= _ENTITIES


def may_name_rows(name: str) -> bool:
    """Return whether a name makes an identifier of numbers that nearly all differ.

    This is looser than `is_id_name`: it also takes `badge_no` and `nro_acta`.
    """
    if is_row_number_name(name) or is_id_name(name):
        return True
    words = _plain_words(name)
    if len(words) < 2 or not (words[-1] in _NUMBER - {"n"} or words[0] in ("numero", "nro", "no")):
        return False
    is_count = "of" in words or any(word.endswith("s") for word in words)
    return not (is_count or set(words) & (_MEASURES | _PLACES))


def is_personal_name(name: str) -> bool:
    """Return whether a name suggests a national id, or a way to reach a person."""
    return bool(_PERSONAL & set(_plain_words(name)))


def is_contact_name(name: str) -> bool:
    """Return whether a name is personal, and not that of an address, which describes a place."""
    return bool((_PERSONAL - _ADDRESSES) & set(_plain_words(name)))


def is_person_name(name: str) -> bool:
    """Return whether a column of a few words would hold people's names, as `author` does.

    `name`, `client_name` and `created_by` would, and `product_name` would not.
    """
    words = _plain_words(name)
    others = set(words) - _NAMES
    if others <= _PARTS_OF_NAMES or words[-1] in ("by", "por") or words[0] in _ASSIGNED:
        return True
    return bool(others & _ROLES) and not others & _ADDRESSES


def is_title_name(name: str) -> bool:
    """Return whether a column of phrases names its rows, as a title or an address does."""
    return bool((_NAMES | _ADDRESSES | _TITLES) & set(_plain_words(name)))


def is_code_name(name: str, n_digits: int = 5) -> bool:
    """Return whether digits under this name are labels, such as postcodes.

    `CP` has meanings besides "código postal", so under it the numbers must have five digits.
    """
    words = " ".join(name_words(name))
    return bool(_CODE_NAME.fullmatch(words)) or (words in ("cp", "c p") and n_digits == 5)


def is_date_name(name: str) -> bool:
    """Return whether a name is a date's, as `sale_date` is and `sales_to_date` is not."""
    words = _plain_words(name)
    return (
        bool(_DATES & {*words[:1], *words[-1:]}) and "to" not in words and not _AMOUNTS & {*words}
    )


def is_year_name(name: str) -> bool:
    return bool(_YEARS & set(_plain_words(name)))


def period_named(name: str) -> str | None:
    """Return "year", "month" or "day" for a name that says only that, as `mes` and `day_no` do."""
    words = set(_plain_words(name)) - _NUMBER
    periods = {"year": _YEARS, "month": _MONTHS, "day": _DAYS}
    return next((period for period, known in periods.items() if words and words <= known), None)


def is_month_of(name: str, year: str) -> bool:
    """Return whether two names are a month's and its year's, as `Mo_Sold` and `Year_Sold` are."""
    words, years = set(_plain_words(name)), set(_plain_words(year))
    return bool(words & _MONTHS and years & _YEARS) and words - _MONTHS - _NUMBER == years - _YEARS


def coordinate_named(name: str) -> str | None:
    """Return "latitude" for `pickup_lat`, "longitude" for `Longitud`, and None if it is unclear."""
    # Elsewhere a degree sign stands for the "o" of "nº", which would turn `lat°` into `lato`.
    words = set(_plain_words(re.sub("[°º]", " ", name)))
    is_latitude, is_longitude = bool(words & _LATITUDES), bool(words & _LONGITUDES)
    if is_latitude == is_longitude:
        return None
    return "latitude" if is_latitude else "longitude"


def is_class_name(name: str) -> bool:
    """Return whether a name suggests classes: `Class` and `tipo_suelo` do, but not `class_size`."""
    words = _plain_words(name)
    spanish = {"clase", "etiqueta", "categoria", "tipo", "grupo", "especie", "codigo", "cod", "id"}
    return bool(words) and (words[-1] in _CLASSES or words[0] in spanish)
