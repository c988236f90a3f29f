KERNEL(copy)
{
}
