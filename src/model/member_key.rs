/// Names a compiled method or field in the same way in every build, and in every assembly that refers to it.
///
/// Metadata tokens and a carrier's own indexes cannot do that, since they shift whenever a member is added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MemberKey<'a> {
    pub namespace: &'a str,
    /// The CLR name of the declaring type, without type arguments: ``Outer`1+Inner``.
    pub type_name: &'a str,
    pub name: &'a str,
    /// The hash of the signature, which tells overloads apart.
    pub overload: u64,
}
