//! In Fortran, a call of a function reads like an element of an array. Only declarations tell them apart.

use std::collections::BTreeSet;

use tree_sitter::Node;

use super::language::{File, children, descendants};

const INTRINSICS: &str = "abs acos aimag aint all allocated alog alog10 amax0 amax1 amin0 amin1 amod anint any asin \
    associated atan atan2 btest cabs ceiling char cmplx conjg cos cosh count cshift dabs dacos dasin datan datan2 dble \
    dcmplx dconjg dcos dcosh dexp dfloat dim dimag dint dlog dlog10 dmax1 dmin1 dmod dnint dot_product dprod dsign dsin \
    dsinh dsqrt dtan dtanh eoshift epsilon erf erfc exp float floor huge hypot iabs iachar iand ibclr ibits ibset ichar \
    idint idnint ieor ifix int ior ishft isign kind lbound len len_trim log log10 matmul max max0 maxloc maxval merge \
    min min0 minloc minval mod modulo nint norm2 not pack present product real reshape shape shiftl shiftr sign sin \
    sinh size sngl spread sqrt sum tan tanh tiny transfer transpose trim ubound unpack";

/// The names with brackets after them in a function that are known to be no arrays: intrinsics whose names it has not
/// taken for itself, and what it declares without a shape.
pub(super) fn functions_in(file: &File, function: Node) -> BTreeSet<String> {
    let (mut arrays, mut others) =
        (BTreeSet::new(), BTreeSet::from_iter(INTRINSICS.split_whitespace().map(String::from)));
    let hosts = std::iter::successors(function.parent(), Node::parent).flat_map(children);
    for (node, is_own) in descendants(function).map(|own| (own, true)).chain(hosts.map(|own| (own, false))) {
        let name = |own: Node| {
            descendants(own).find(|each| each.kind() == "identifier").map(|each| file.text_of(each))
        };
        match node.kind() {
            "variable_declaration" | "variable_modification" | "common_statement" => {
                let is_shape = |own: &Node| {
                    own.kind() == "type_qualifier" && file.text_of(*own).starts_with("dimension(")
                };
                let has_shape =
                    children(node).iter().any(is_shape) || file.text_of(node).starts_with("character");
                let plain = children(node)
                    .into_iter()
                    .filter(|own| own.kind().ends_with("_declarator") || own.kind() == "identifier");
                let sized = descendants(node).filter(|own| own.kind() == "sized_declarator");
                arrays.extend(sized.chain(plain.clone().filter(|_| has_shape)).filter_map(name));
                others.extend(plain.filter(|_| is_own).filter_map(name));
            }
            "assignment_statement" => arrays
                .extend(node.named_child(0).filter(|own| own.kind() == "call_expression").and_then(name)),
            _ => {}
        }
    }
    &others - &arrays
}
