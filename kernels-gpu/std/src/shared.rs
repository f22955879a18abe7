//! The memory that the threads of a block share. It starts as garbage.

use crate::SharedPtr;

/// The start of the block's dynamic shared memory, aligned to 1024 bytes. Its size is declared in
/// the kernel's [`Bounds`](crate::Bounds), or given at the launch.
#[inline(always)]
pub fn dynamic<T>() -> SharedPtr<T> {
    SharedPtr::from_address(on_target! {
        gpu: {
            let address;
            // SAFETY: it takes the address of a symbol that the builder declares.
            unsafe {
                core::arch::asm!(
                    "mov.u32 {}, warpkit_dynamic_shared;",
                    out(reg32) address,
                    options(pure, nomem, nostack),
                );
            }
            address
        },
        cpu: warpkit_sim::hooks::DYNAMIC_SHARED_ADDRESS,
    })
}
