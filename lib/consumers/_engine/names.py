"""What shops and analytics tools call their columns, actions and statuses."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lib.tables import Column, ColumnName


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def _optional(kind: Any, names: str, holding: Sequence[str] = ()) -> Column:
    """The first of these names that the file has."""
    return Column(kind, prefer=_words(names), required=False, lenient=True, holding=holding)


ORDER_NAMES = ("order", "purchase", "transaction", "buy")
OTHER_ORDER_NAMES = _words("""
    order_completed completed_order placed_order order_placed checkout_completed ecommerce_purchase
    purchased ordered bought sale charge payment kauf bestellung achat commande compra pedido
    acquisto""")
REFUND_NAMES = _words("""
    refund return credit credit_note credit_memo order_refunded refunded_order chargeback
    gutschrift retoure erstattung rücksendung remboursement avoir reembolso devolución reso""")
_BROWSING = _words("""
    view pv page_view view_item product_view click cart add_to_cart fav visit search
    session_start""")

# Patterns for the whole of a cell, in lower case.
VOID_STATUS = (
    "(.*[ _-])?(cancel|void|refunded|returned|reversed|fail|declined|denied|rejected|abandoned"
    "|expired|charge ?back|trash|(checkout-)?draft|unavailable|storn|(zu)?(rück)?erstattet"
    "|abgebrochen|fehlgeschlagen|annul|anula|rembours|reembols|rimbors|devuelto|devolvido"
    "|geannuleerd|terugbetaald|отмен|已取消|キャンセル).*"
)
PARTLY_OR_NOT = (
    ".*(part|teil|(^|[ _-])(not|no|non|nicht)[ _-]"
    "|(refund|return|cancel[a-z]*)[ _-](request|denied|declined|rejected|failed)).*"
)
NOT_SET = r"0|0\.0+|false|no|n|f|nein|non|none|null|na|n/a|nan|nat|-+|0000-00-00.*"
YES = r"1|1\.0+|true|yes|y|t|ja|oui"
NO_ID = r"null|nan|nil|n/a|#n/a|<na>|\(not set\)|\(none\)|undefined|\\n|-|\?|(grand |sub)?total"
SHARED_ID = (
    r"[(\[<]?(guest|anon|anonymous|unknown|walk[ _-]?in|cash|deleted|redacted|object object"
    r"|not[ _-]?logged[ _-]?in|no[ _.-]?(e?-?mail|id|name|customer)|gast|gastkunde|anonyme?"
    r"|unbekannt|laufkunde|invité|invitado|convidado|ospite|0{8}[0-]+)"
    r"([ _-]?(user|customer|checkout|sale))?[)\]>]?(@.*)?"
)

_PEOPLE = ("user", "visitor", "customer", "consumer", "shopper")
_EMAILS = """email e-mail_address customer_email buyer_email billing_email email_(billing)
    user_email customer.email e-mail-adresse courriel correo"""
_HOLDERS = (*_PEOPLE, "client", "household", "member", "anonymous", "distinct")
_COLUMNS = {
    "user": Column(
        "id",
        prefer=("user_pseudo_id", "customer_unique_id"),
        aliases=(*_PEOPLE, *(f"{name}_id" for name in _HOLDERS), "uid"),
        fallback=_words(f"""
            properties.distinct_id customer.id cust_id cust buyer_id buyer customer_number
            customer_no customer_code customer_key household_key household member_number client
            account_id contact_id person_id kundennummer kunden_nr kunden-nr. kunden_id kunde
            id_client id_cliente cliente_id cliente klantnummer klant {_EMAILS} device_id
            cookie_id"""),
    ),
    "time": Column(
        "time",
        prefer=("event_timestamp",),
        aliases=("timestamp", "ts", "datetime", "event_time"),
        fallback=_words("""
            order_date order_time order_datetime order_timestamp ordered_at invoice_date
            purchase_date purchase_time purchased_at order_purchase_timestamp transaction_date
            transaction_time transaction_timestamp sale_date event_date event_datetime
            properties.time occurred_at date date/time created_at created created_date date_created
            paid_at bestelldatum rechnungsdatum datum zeitstempel date_de_commande date_commande
            fecha_de_pedido fecha_pedido fecha data_do_pedido data_ordine besteldatum day"""),
    ),
    "action": Column(
        "label",
        prefer=(),
        aliases=_words("event event_type event_name action_type behavior behavior_type"),
        required=False,
        fallback=_words("""
            event_action behaviour behaviour_type activity activity_type interaction
            interaction_type aktion ereignis événement evento acción"""),
        holding=(*_BROWSING, *ORDER_NAMES),
    ),
    "item": Column(
        "id",
        aliases=("item_id", "product", "product_id", "sku", "stock_code"),
        fallback=_words("""
            lineitem_sku items.item_id properties.product_id product_sku item_sku product_code
            item_code article_id asin ean upc artikelnummer artikel produkt produit article producto
            produto prodotto lineitem_name product_name item_name item_description description"""),
        listed=True,
    ),
    "item_name": _optional(
        "text",
        """item_name product_name lineitem_name items.item_name product_title item_description
        description artikelname bezeichnung désignation descripción""",
    ),
    "category": _optional(
        "label",
        """category product_type product_category item_category items.item_category category_id
        product_category_name kategorie catégorie categoría""",
    ),
    "quantity": _optional(
        "number",
        """quantity qty units item_quantity lineitem_quantity quantity_purchased quantity_ordered
        qty_ordered menge anzahl quantité cantidad quantidade quantità aantal""",
    ),
    "amount": _optional(
        "number",
        """line_total line_amount amount sales_value revenue total total_amount order_total
        order_total_amount grand_total total_price order_amount order_value purchase_amount
        transaction_amount dollar_value payment_value net_sales total_sales sales spend subtotal
        ecommerce.purchase_revenue_in_usd ecommerce.purchase_revenue properties.revenue
        properties.total betrag umsatz gesamtbetrag gesamtpreis gesamt summe montant montant_ttc
        total_ttc montant_total importe importo valor bedrag""",
    ),
    "unit_price": _optional(
        "number",
        """unit_price price lineitem_price item_price price_each price_per_unit product_price
        item_cost einzelpreis stückpreis preis prix_unitaire prix precio_unitario precio preço
        prezzo prijs""",
    ),
    "order_id": _optional(
        "text",
        """order_id order_number order_no order_# amazon_order_id invoice_no invoice invoice_id
        invoice_number transaction_id basket_id bestellnummer rechnungsnummer n°_commande
        numéro_de_commande commande pedido order name""",
    ),
    "status": _optional(
        "text",
        "order_status status order_state post_status bestellstatus statut estado stato situação",
        holding=_words("paid complete completed shipped delivered cancelled canceled refunded"),
    ),
    "payment_status": _optional("text", "financial_status payment_status zahlungsstatus"),
    "line_status": _optional("text", "item_status line_status return_status fulfillment_status"),
    "row_type": _optional(
        "text", "transaction_type order_type document_type sale_kind belegart type typ"
    ),
    "cancellation": _optional(
        "text",
        """cancelled_at canceled_at cancelled canceled is_cancelled is_canceled cancellation_date
        cancel_date voided is_void storniert""",
    ),
    "refund": _optional(
        "text",
        "is_refunded refunded is_refund is_returned returned is_return refunded_at refund_date",
    ),
    "refunded_amount": _optional(
        "number",
        """refunded_amount amount_refunded refund_amount order_refund_amount total_refunded
        ecommerce.refund_value_in_usd""",
    ),
    "refund_date": _optional("time", "refunded_at refunded_date refund_date"),
    "email": _optional("text", _EMAILS),
    "currency": _optional("label", "currency currency_code order_currency währung devise moneda"),
}
# Read from several files, so that different records at the same moment are not taken for copies.
TELLING_ROWS_APART = {
    "event_id": _optional("text", "event_id message_id insert_id properties.$insert_id uuid"),
    "product": _optional("text", "item_id product_id product sku stock_code lineitem_name"),
    "place": _optional("text", "store_id store shop_id shop branch filiale page page_url url"),
}
# What every reader looks at, to tell a purchase from a return or a cancelled order.
_ALWAYS = _words("""
    user time action quantity amount unit_price order_id status payment_status line_status row_type
    cancellation refund refunded_amount""")


def columns_of(**given: ColumnName) -> dict[str, Column]:
    """The columns that every reader takes, and those `given`.

    Each is given by name or position, as None to look for one, or as False to do without.
    """
    columns = {key: _COLUMNS[key] for key in (*_ALWAYS, *given)}
    for key, name in given.items():
        parameter = f"{key.removeprefix('item_')}_column"
        columns[key] = replace(columns[key], given=name, parameter=parameter)
        if name is False and not columns[key].required:
            del columns[key]
    if given.get("user") is None:
        columns["email"] = _COLUMNS["email"]
    return columns


def line_columns(**given: ColumnName) -> dict[str, Column]:
    """As `columns_of` for the `given` names, with a row for each item of a nested list."""
    columns = columns_of(**given)
    if quantity := columns.get("quantity"):
        columns["quantity"] = replace(quantity, fallback=["items.quantity"], lenient=False)
    for key in {"item_name", "category", "quantity"} & set(columns):
        columns[key] = replace(columns[key], listed=True)
    return columns
